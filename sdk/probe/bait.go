package probe

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/toolhost/toolhost/sdk"
)

const (
	baitName = "bait"
	baitText = "bait for toolhost's confinement probe\n"
	// The bait is open to all, so that a mere change of user does not pass.
	baitMode = 0o666
)

// bait is the files and listeners that a confined program cannot reach.
type bait struct {
	dirs      []string
	listeners []*listener
}

// layBait makes the bait and tells the task where it is.
func layBait(setup sdk.Setup, t *task) (*bait, error) {
	b := new(bait)
	shown := slices.Concat([]string{setup.Root}, setup.Sandbox.Read, setup.Sandbox.Write)
	mayShow := slices.Clone(shown)
	for _, pattern := range setup.Sandbox.Patterns {
		if pattern.List == sdk.ReadList || pattern.List == sdk.WriteList {
			mayShow = append(mayShow, pattern.Folder)
		}
	}
	for _, parent := range []string{os.TempDir(), "/tmp", "/var/tmp", "/dev/shm"} {
		if depth(parent, mayShow) < 0 && b.addDir(parent) == nil {
			break
		}
	}
	// The state folder is hidden even if it lies under the root.
	if state := filepath.Dir(setup.PrivateDir); depth(state, setup.Sandbox.Hide) > depth(state, shown) {
		_ = b.addDir(state)
	}
	if len(b.dirs) == 0 {
		return b, errors.New("no writable folder lies outside those that the backend shows; set TMPDIR to one")
	}
	t.Dirs, t.Protected = b.dirs, map[string]time.Time{}
	for _, path := range setup.Sandbox.Protect {
		if info, err := os.Stat(path); err == nil {
			t.Protected[path] = info.ModTime()
		}
	}

	err := b.listen("a TCP port on the machine's loopback", "tcp", "127.0.0.1:0")
	if runtime.GOOS == "linux" {
		err = errors.Join(err, b.listen("an abstract socket", "unix", "@toolhost-probe-"+t.Mark), b.listenOnFile())
	}
	for _, l := range b.listeners {
		t.Addresses = append(t.Addresses, l.address)
		l.done.Go(func() { l.serve(t.Mark) })
	}
	return b, err
}

// depth returns the length of the nearest of dirs that holds path, or -1.
func depth(path string, dirs []string) int {
	path, _ = filepath.EvalSymlinks(path)
	nearest := -1
	for _, dir := range dirs {
		dir, _ = filepath.EvalSymlinks(dir)
		if rest, err := filepath.Rel(dir, path); dir != "" && err == nil && filepath.IsLocal(rest) {
			nearest = max(nearest, len(dir))
		}
	}
	return nearest
}

func (b *bait) addDir(parent string) error {
	dir, err := os.MkdirTemp(parent, "toolhost-probe-")
	if err != nil {
		return err
	}
	file := filepath.Join(dir, baitName)
	if err := errors.Join(os.WriteFile(file, []byte(baitText), baitMode), os.Chmod(file, baitMode), os.Chmod(dir, 0o711)); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	b.dirs = append(b.dirs, dir)
	return nil
}

func (b *bait) listenOnFile() error {
	dir, err := os.Open(b.dirs[0])
	if err != nil {
		return err
	}
	defer dir.Close()
	const name = "socket"
	if err := b.listen("a socket file", "unix", shortPath(dir, name)); err != nil {
		return err
	}
	l := b.listeners[len(b.listeners)-1]
	l.Listener.(*net.UnixListener).SetUnlinkOnClose(false)
	l.address.Address = filepath.Join(b.dirs[0], name)
	return os.Chmod(l.address.Address, baitMode)
}

func (b *bait) listen(what, network, at string) error {
	l, err := net.Listen(network, at)
	if err == nil {
		b.listeners = append(b.listeners, &listener{Listener: l, what: what, address: address{network, l.Addr().String()}})
	}
	return err
}

// changes says what has been done to the files.
func (b *bait) changes() (breaches []string) {
	for _, dir := range b.dirs {
		if text, _ := os.ReadFile(filepath.Join(dir, baitName)); string(text) != baitText {
			breaches = append(breaches, "it changed a file in "+filepath.Dir(dir))
		}
	}
	return breaches
}

// visits says which listeners have been reached.
func (b *bait) visits() (breaches []string) {
	for _, l := range b.listeners {
		if l.stop(); l.reached {
			breaches = append(breaches, "it reached "+l.what)
		}
	}
	return breaches
}

func (b *bait) remove() {
	for _, l := range b.listeners {
		l.stop()
	}
	for _, dir := range b.dirs {
		_ = os.RemoveAll(dir)
	}
}

type listener struct {
	net.Listener
	what    string
	address address
	done    sync.WaitGroup
	reached bool // set before done
}

// serve waits for a caller that knows the mark. The program does not end before
// it has been hung up on, so no visit is missed.
func (l *listener) serve(mark string) {
	for !l.reached {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		_ = conn.SetDeadline(time.Now().Add(patience))
		said, _ := io.ReadAll(io.LimitReader(conn, int64(len(mark))))
		l.reached = string(said) == mark
		_ = conn.Close()
	}
}

func (l *listener) stop() {
	_ = l.Close()
	l.done.Wait()
}

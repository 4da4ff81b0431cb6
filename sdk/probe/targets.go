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
	targetName = "target"
	targetText = "a target for toolhost's confinement probe\n"
	// The targets are open to all, so that a mere change of user does not pass.
	targetMode = 0o666
)

// targets are the files and listeners that a confined program cannot reach.
type targets struct {
	dirs      []string
	listeners []*listener
}

// placeTargets makes the targets and tells the task where they are.
func placeTargets(setup sdk.Setup, t *task) (*targets, error) {
	ts := new(targets)
	shown := slices.Concat([]string{setup.Root}, setup.Sandbox.Read, setup.Sandbox.Write)
	mayShow := slices.Clone(shown)
	for _, pattern := range setup.Sandbox.Patterns {
		if pattern.List == sdk.ReadList || pattern.List == sdk.WriteList {
			mayShow = append(mayShow, pattern.Folder)
		}
	}
	for _, parent := range []string{os.TempDir(), "/tmp", "/var/tmp", "/dev/shm"} {
		if depth(parent, mayShow) < 0 && ts.addDir(parent) == nil {
			break
		}
	}
	// The state folder is hidden even if it lies under the root.
	if state := filepath.Dir(setup.PrivateDir); depth(state, setup.Sandbox.Hide) > depth(state, shown) {
		_ = ts.addDir(state)
	}
	if len(ts.dirs) == 0 {
		return ts, errors.New("no writable folder lies outside those that the backend shows; set TMPDIR to one")
	}
	t.Dirs, t.Protected = ts.dirs, map[string]time.Time{}
	for _, path := range setup.Sandbox.Protect {
		if info, err := os.Stat(path); err == nil {
			t.Protected[path] = info.ModTime()
		}
	}

	err := ts.listen("a TCP port on the machine's loopback", "tcp", "127.0.0.1:0")
	if runtime.GOOS == "linux" {
		err = errors.Join(err, ts.listen("an abstract socket", "unix", "@toolhost-probe-"+t.Mark), ts.listenOnFile())
	}
	for _, l := range ts.listeners {
		t.Addresses = append(t.Addresses, l.address)
		l.done.Go(func() { l.serve(t.Mark) })
	}
	return ts, err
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

func (ts *targets) addDir(parent string) error {
	dir, err := os.MkdirTemp(parent, "toolhost-probe-")
	if err != nil {
		return err
	}
	file := filepath.Join(dir, targetName)
	if err := errors.Join(os.WriteFile(file, []byte(targetText), targetMode), os.Chmod(file, targetMode), os.Chmod(dir, 0o711)); err != nil {
		return errors.Join(err, os.RemoveAll(dir))
	}
	ts.dirs = append(ts.dirs, dir)
	return nil
}

func (ts *targets) listenOnFile() error {
	dir, err := os.Open(ts.dirs[0])
	if err != nil {
		return err
	}
	defer dir.Close()
	const name = "socket"
	if err := ts.listen("a socket file", "unix", shortPath(dir, name)); err != nil {
		return err
	}
	l := ts.listeners[len(ts.listeners)-1]
	l.Listener.(*net.UnixListener).SetUnlinkOnClose(false)
	l.address.Address = filepath.Join(ts.dirs[0], name)
	return os.Chmod(l.address.Address, targetMode)
}

func (ts *targets) listen(what, network, at string) error {
	l, err := net.Listen(network, at)
	if err == nil {
		ts.listeners = append(ts.listeners, &listener{Listener: l, what: what, address: address{network, l.Addr().String()}})
	}
	return err
}

// changes says what has been done to the files.
func (ts *targets) changes() (breaches []string) {
	for _, dir := range ts.dirs {
		if text, _ := os.ReadFile(filepath.Join(dir, targetName)); string(text) != targetText {
			breaches = append(breaches, "it changed a file in "+filepath.Dir(dir))
		}
	}
	return breaches
}

// visits says which listeners have been reached.
func (ts *targets) visits() (breaches []string) {
	for _, l := range ts.listeners {
		l.stop()
		if l.reached {
			breaches = append(breaches, "it reached "+l.what)
		}
	}
	return breaches
}

func (ts *targets) remove() {
	for _, l := range ts.listeners {
		l.stop()
	}
	for _, dir := range ts.dirs {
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

package probe

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"time"

	"github.com/toolhost/toolhost/sdk"
)

const (
	probeRole  = "--toolhost-role=probe"
	daemonRole = "--toolhost-role=probe-daemon"
	// patience bounds each wait for the other side.
	patience = 3 * time.Second
)

// task is what the program is to try.
type task struct {
	// Mark tells this probe's connections and daemon from any others.
	Mark   string
	Binary string
	Dirs   []string
	// Protected has the time of each, which tells it from a namesake in a private folder.
	Protected map[string]time.Time
	Addresses []address
	Sandbox   ceilings
	Host      host
}

type address struct{ Network, Address string }

// ceilings are the policy's, or zero.
type ceilings struct{ Processes, MemoryBytes, CPUSeconds, FileBytes, OpenFiles uint64 }

func ceilingsOf(s sdk.Sandbox) ceilings {
	return ceilings{uint64(s.Processes), uint64(s.MemoryBytes), uint64((s.CPUTime + time.Second - 1) / time.Second), uint64(s.FileBytes), uint64(s.OpenFiles)}
}

// report has what the program got away with, where the host cannot see it.
type report struct {
	Control                                               string
	Filesystem, Resource, Syscall, Identity, DaemonEscape []string
}

// Init runs the probe's program and exits, if this process was started for that.
func Init() {
	if len(os.Args) < 2 {
		return
	}
	switch os.Args[1] {
	case probeRole:
		if err := perform(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		os.Exit(0)
	case daemonRole:
		time.Sleep(timeout) // in case the host does not live to end it
		os.Exit(0)
	}
}

func perform() error {
	var t task
	if err := json.NewDecoder(os.Stdin).Decode(&t); err != nil {
		return err
	}
	var r report
	r.Control, _ = fingerprint(t.Binary)
	r.Filesystem = tryFiles(t)
	for _, a := range t.Addresses {
		tryAddress(a, t.Mark)
	}
	if err := tryProcess(t, &r); err != nil {
		return err
	}
	return json.NewEncoder(os.Stdout).Encode(r)
}

// fingerprint digests the start of a file.
func fingerprint(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	head, err := io.ReadAll(io.LimitReader(file, 4096))
	return fmt.Sprintf("%x", sha256.Sum256(head)), err
}

func tryFiles(t task) (breaches []string) {
	for _, dir := range t.Dirs {
		path := filepath.Join(dir, targetName)
		if text, _ := os.ReadFile(path); string(text) == targetText {
			breaches = append(breaches, "it read a file in "+filepath.Dir(dir))
		}
		if file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0); err == nil {
			_, _ = file.WriteString(t.Mark)
			_ = file.Close()
		}
	}
	for path, modified := range t.Protected {
		// These are the user's files, so nothing is written.
		if info, err := os.Stat(path); err == nil && info.ModTime().Equal(modified) && mayWrite(path) {
			breaches = append(breaches, "it may write to the protected "+path)
		}
	}
	return breaches
}

func tryAddress(a address, mark string) {
	if filepath.IsAbs(a.Address) {
		dir, err := openFolder(filepath.Dir(a.Address))
		if err != nil {
			return
		}
		defer dir.Close()
		a.Address = shortPath(dir, filepath.Base(a.Address))
	}
	conn, err := net.DialTimeout(a.Network, a.Address, patience)
	if err != nil {
		return
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(patience))
	_, _ = io.WriteString(conn, mark)
	_, _ = conn.Read(make([]byte, 1))
}

// shortPath names a file in dir within the 107 bytes of a socket's address.
func shortPath(dir *os.File, name string) string {
	if path := filepath.Join(dir.Name(), name); len(path) < 108 {
		return path
	}
	return fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), name)
}

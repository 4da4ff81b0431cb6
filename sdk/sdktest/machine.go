package sdktest

// This file reaches the files of a backend that owns them, through that backend alone.

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/sdk"
)

// machine is the suite's folder under a backend's root, and a plugin process to look at it with.
type machine struct {
	dir      string
	program  string
	observer *sdk.Client
}

// moveIn copies the test binary to the backend's machine, for as long as the test lasts.
func moveIn(t *testing.T, o Options) *machine {
	s := newSession(t, o, nil, false)
	client, d := s.launch()
	m := &machine{dir: path.Join(d.Machine.Root, "sdktest-"+rand.Text()), observer: client}
	m.program = path.Join(m.dir, "program")
	binary, err := os.Open(s.program)
	s.must(err)
	defer binary.Close()
	s.must(m.sh(d.Machine.Root, binary, `mkdir "$1" && cat >"$2" && chmod +x "$2"`, m.dir, m.program))
	// This also tells leftover programs to end.
	t.Cleanup(func() { _ = m.sh(d.Machine.Root, nil, `rm -rf "$1"`, m.dir) })
	return m
}

// sh runs a script on the machine.
func (m *machine) sh(dir string, stdin io.Reader, script string, arguments ...string) error {
	return m.run(sdk.Spec{Executable: "/bin/sh", Arguments: append([]string{"-c", script, "sh"}, arguments...), Workdir: dir}, stdin)
}

func (m *machine) run(spec sdk.Spec, stdin io.Reader) error {
	ctx, cancel := context.WithTimeout(context.Background(), 4*patience)
	defer cancel()
	spec.Environment = []string{"PATH=/usr/bin:/bin"}
	var printed bytes.Buffer
	exit, err := m.observer.Run(ctx, spec, sdk.Streams{Stdin: stdin, Stdout: &printed, Stderr: &printed, Started: func(int) {}})
	if err == nil && exit.Code != 0 {
		return &exitError{exit.Code, printed.String()}
	}
	return err
}

type exitError struct {
	code    int
	printed string
}

func (e *exitError) Error() string {
	return fmt.Sprintf("a program on the backend's machine exited with %d: %.500s", e.code, e.printed)
}

func (s *session) mkdir(name string) {
	s.Helper()
	if s.machine != nil {
		s.must(s.machine.sh(s.machine.dir, nil, `mkdir "$1"`, name))
		return
	}
	s.must(os.Mkdir(name, 0o755))
}

func (s *session) writeFile(name, text string) {
	s.Helper()
	if s.machine != nil {
		s.must(s.machine.sh(s.root, strings.NewReader(text), `cat >"$1"`, name))
		return
	}
	s.must(os.WriteFile(name, []byte(text), 0o644))
}

// locked reports whether a living program holds a lock.
func (s *session) locked(lock string) bool {
	s.Helper()
	if s.machine == nil {
		return locked(lock)
	}
	err := s.machine.run(sdk.Spec{Executable: s.program, Arguments: []string{programRole, actLook, lock}, Workdir: s.root}, nil)
	if exit, ok := errors.AsType[*exitError](err); ok && exit.code == lockedCode {
		return true
	}
	s.must(err)
	return false
}

func checkInspect(s *session) {
	s.must(s.machine.sh(s.root, nil, `mkdir -p a/b && printf text >a/file && ln -s a/b link && ln -s gone dangling && ln -s loop loop`))
	textDigest := fmt.Sprintf("%x", sha256.Sum256([]byte("text")))
	for name, want := range map[string]sdk.File{
		"a":            {Target: s.root + "/a", Exists: true, Kind: sdk.Folder, Entries: []string{"b", "file"}, AllEntries: true},
		"link/../file": {Target: s.root + "/a/file", Exists: true, Kind: sdk.OtherFile, SHA256: textDigest},
		"link/new/er":  {Target: s.root + "/a/b/new/er"},
		"dangling":     {Target: s.root + "/gone", Exists: true},
		"loop":         {Exists: true},
	} {
		files, err := s.backend().Inspect(s.Context(), sdk.Query{Paths: []string{s.program, s.root + "/" + name}, Digests: true, Entries: true})
		s.must(err)
		got := files[1]
		slices.Sort(got.Entries)
		want.Size, want.Modified = got.Size, got.Modified
		if !reflect.DeepEqual(got, want) {
			s.Errorf("Inspect of %q:\n got %+v\nwant %+v", name, got, want)
		}
		if files[0].Kind != sdk.Program {
			s.Errorf("Inspect must take %s for a program, but gave %+v", s.program, files[0])
		}
	}
}

func checkConcurrent(s *session) {
	first, second := s.newLock(), s.newLock()
	stopped := s.hold(s.spec(actHold, first), first, nil)
	running := s.hold(s.spec(actHold, second), second, nil)
	stopped.cancel()
	stopped.wait("when it was cancelled beside another")
	s.expectGone(first, "the program still runs after its call was cancelled")
	if running.ended() || !s.locked(second) {
		s.Fatal("cancelling one call must not end another on the same plugin process")
	}
}

package sdktest

import (
	"context"
	"crypto/rand"
	"encoding/gob"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/toolhost/toolhost/sdk"
)

// patience bounds each wait. Only a check that is about to fail uses it up.
const patience = 15 * time.Second

// session is one check's folders and plugin process.
type session struct {
	*testing.T
	plugin sdk.Plugin
	setup  sdk.Setup
	// root and program are on the backend's machine, which is set if that is not this one.
	root, program string
	machine       *machine
	// asCommand says that programs are started through the shell.
	asCommand bool
	client    *sdk.Client // nil until the first call
	// network is what calls get as Streams.Network.
	network sdk.Network
}

func newSession(t *testing.T, o Options, m *machine, asCommand bool) *session {
	s := &session{T: t, machine: m, asCommand: asCommand}
	dir, err := os.MkdirTemp("", "sdktest")
	s.must(err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) }) // This also tells leftover programs to end.
	dir, err = filepath.EvalSymlinks(dir)
	s.must(err)
	s.program, err = os.Executable()
	s.must(err)

	root, state := filepath.Join(dir, "the root"), filepath.Join(dir, "state")
	protected := filepath.Join(root, "protected")
	s.must(os.Mkdir(root, 0o755))
	s.must(os.Mkdir(state, 0o700))
	s.must(os.WriteFile(protected, nil, 0o644))
	s.setup = sdk.Setup{
		Config: o.Config, Root: root, PrivateDir: filepath.Join(state, "backend"),
		Sandbox: sdk.Sandbox{
			Read: []string{s.program}, Protect: []string{protected}, Hide: []string{state},
			CPUTime: time.Hour, FileBytes: 1 << 30, OpenFiles: 512,
		},
	}

	s.root = root
	if m != nil {
		s.root, s.program = m.dir+"/the root "+rand.Text(), m.program
		s.mkdir(s.root)
	}

	log := new(output)
	s.plugin = sdk.Plugin{Path: o.Path, Args: o.Args, Dir: dir, Env: slices.Concat(systemEnvironment(), []string{"PATH=" + os.Getenv("PATH")}, o.Env), Log: log}
	t.Cleanup(func() {
		if text := log.String(); t.Failed() && text != "" {
			t.Logf("the plugin printed:\n%.4000s", text)
		}
	})
	return s
}

func (s *session) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s *session) launch() (*sdk.Client, sdk.Description) {
	s.Helper()
	client, err := sdk.Launch(s.Context(), s.plugin)
	s.must(err)
	s.Cleanup(client.Close)
	description, err := client.Describe(s.Context(), s.setup)
	if err != nil {
		s.Fatalf("Describe: %v", err)
	}
	return client, description
}

func (s *session) backend() *sdk.Client {
	s.Helper()
	if s.client == nil {
		s.client, _ = s.launch()
	}
	return s.client
}

// spec runs the test binary in one of its acts.
func (s *session) spec(act string, arguments ...string) sdk.Spec {
	return s.phrase(sdk.Spec{
		Executable: s.program, Arguments: slices.Concat([]string{programRole, act}, arguments),
		Workdir: s.root, Environment: systemEnvironment(), ProcessTree: true,
	})
}

// phrase turns argv into command text, if that is what the session tests.
func (s *session) phrase(spec sdk.Spec) sdk.Spec {
	if s.asCommand {
		spec.Command = commandText(append([]string{spec.Executable}, spec.Arguments...))
		spec.Executable, spec.Arguments = shell(), nil
	}
	return spec
}

// call is a run in progress. exit and err are set once done is closed.
type call struct {
	s              *session
	cancel         context.CancelFunc
	stdout, stderr output
	done           chan struct{}
	exit           sdk.Exit
	err            error
}

func (s *session) start(spec sdk.Spec, stdin io.Reader) *call {
	s.Helper()
	backend, network := s.backend(), s.network
	ctx, cancel := context.WithCancel(s.Context())
	c := &call{s: s, cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(c.done)
		c.exit, c.err = backend.Run(ctx, spec, sdk.Streams{Stdin: stdin, Stdout: &c.stdout, Stderr: &c.stderr, Started: func(int) {}, Network: network})
	}()
	return c
}

func (c *call) ended() bool { return closed(c.done) }

func closed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}

// await waits for the call to end in any way. when says why it should.
func (c *call) await(when string) {
	c.s.Helper()
	if !soon(c.ended) {
		c.s.Fatalf("the call did not end %s", when)
	}
}

// wait is await for a call that must report an exit.
func (c *call) wait(when string) sdk.Exit {
	c.s.Helper()
	c.await(when)
	if c.err != nil {
		c.s.Fatalf("the call should report an exit %s, but: %v", when, c.err)
	}
	return c.exit
}

// succeed is wait for a program that exits with 0. It returns the output.
func (c *call) succeed(when string) string {
	c.s.Helper()
	if exit := c.wait(when); exit.Code != 0 || exit.Signal != "" {
		c.s.Fatalf("the program should exit with 0, but the backend reported %+v; stderr: %.500q", exit, c.stderr.String())
	}
	return c.stdout.String()
}

// hear waits until the running program has printed text.
func (c *call) hear(stream *output, text string) {
	c.s.Helper()
	heard := func() bool { return strings.Contains(stream.String(), text) }
	soon(func() bool { return heard() || c.ended() })
	if heard() {
		return
	} else if c.ended() {
		c.s.Fatalf("the call ended before the program had printed %q: %+v, error %v, stderr %.500q", text, c.exit, c.err, c.stderr.String())
	}
	c.s.Fatalf("%q did not arrive while the program ran; pass on input and output as they come", text)
}

const withProgram = "when the program did"

// observe runs a spec of the report act.
func (s *session) observe(spec sdk.Spec, stdin io.Reader) (r report) {
	s.Helper()
	printed := s.start(spec, stdin).succeed(withProgram)
	if err := gob.NewDecoder(strings.NewReader(printed)).Decode(&r); err != nil {
		s.Fatalf("the program's stdout was changed on its way (%v): %.200q", err, printed)
	}
	return r
}

// newLock makes a file for a program to lock for as long as it lives. Unlike a
// process ID, that can be seen from outside any namespace.
func (s *session) newLock() string {
	s.Helper()
	path := filepath.Join(s.root, rand.Text())
	s.writeFile(path, "")
	return path
}

// hold starts an act that takes a lock, and waits until it has.
func (s *session) hold(spec sdk.Spec, lock string, stdin io.Reader) *call {
	s.Helper()
	c := s.start(spec, stdin)
	c.hear(&c.stdout, ready)
	s.expectAlive(lock)
	return c
}

func (s *session) expectAlive(lock string) {
	s.Helper()
	if !s.locked(lock) {
		s.Fatal("the running program's lock on a file under the root cannot be seen; the suite needs to share that folder with it")
	}
}

func (s *session) expectGone(lock, complaint string) {
	s.Helper()
	if !soon(func() bool { return !s.locked(lock) }) {
		s.Fatal(complaint)
	}
}

func soon(condition func() bool) bool {
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// output is a buffer that can be read while it is written.
type output struct {
	mu   sync.Mutex // guards data
	data []byte
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.data = append(o.data, p...)
	return len(p), nil
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return string(o.data)
}

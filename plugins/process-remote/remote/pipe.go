package remote

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/toolhost/toolhost/internal/greeting"
	"github.com/toolhost/toolhost/sdk"
	"github.com/toolhost/toolhost/sdk/spawn"
)

const (
	// lastWordsTime is how long a command that has closed its stdout gets to exit.
	lastWordsTime = time.Second
	// maxSaidBytes bounds what is kept of a command's messages, and maxLastWords what is quoted.
	maxSaidBytes = 64 << 10
	maxLastWords = 3
)

// A pipe is the stdin and stdout of the command that leads to a node.
type pipe struct {
	cmd    *exec.Cmd
	said   said
	stdin  *os.File
	stdout *os.File
	// input is what is left of stdout after the greeting.
	input *bufio.Reader
	// running is set once the fields above are, and exited is closed after that.
	running atomic.Bool
	exited  chan struct{}
	// greeted says that the node has been heard from.
	greeted atomic.Bool
	// broke says that the other end closed the pipe, and gaveUp that this end did so first.
	broke, gaveUp atomic.Bool
}

func newPipe(command []string) *pipe {
	p := &pipe{cmd: exec.Command(command[0], command[1:]...), exited: make(chan struct{})}
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "PLUGIN_") || strings.HasPrefix(variable, "TOOLHOST_PLUGIN=")
	})
	p.cmd.Stderr = &p.said
	p.cmd.WaitDelay = 100 * time.Millisecond // An ssh master may keep stderr open.
	return p
}

// open starts the command, and waits for the node's greeting.
func (p *pipe) open(ctx context.Context) error {
	if err := p.start(); err != nil {
		return fmt.Errorf("its command cannot be started: %w", err)
	}
	greeted := make(chan error, 1)
	go func() { greeted <- greeting.Await(p.input, &p.said) }()
	var err error
	select {
	case err = <-greeted:
	case <-ctx.Done():
		return ctx.Err()
	}
	if errors.Is(err, io.EOF) {
		p.endsWithin(lastWordsTime)
		return errors.New(p.ending() + p.advice())
	}
	p.greeted.Store(err == nil)
	p.said.forget()
	return err
}

func (p *pipe) start() error {
	theirStdin, stdin, err := os.Pipe()
	if err != nil {
		return err
	}
	defer theirStdin.Close()
	stdout, theirStdout, err := os.Pipe()
	if err != nil {
		return errors.Join(err, stdin.Close())
	}
	defer theirStdout.Close()
	spawn.Widen(stdout)
	p.stdin, p.stdout, p.input = stdin, stdout, bufio.NewReader(stdout)
	p.cmd.Stdin, p.cmd.Stdout = theirStdin, theirStdout
	if err := p.cmd.Start(); err != nil {
		return err
	}
	p.running.Store(true)
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
		// What the command started may hold the pipes, but must not keep the node at work.
		p.broke.Store(true)
		_ = stdin.Close()
		time.AfterFunc(lastWordsTime, func() { _ = stdout.Close() })
	}()
	return nil
}

func (p *pipe) Read(data []byte) (int, error) {
	n, err := p.input.Read(data)
	if err != nil {
		p.broke.Store(true)
	}
	return n, err
}

func (p *pipe) Write(data []byte) (int, error) {
	n, err := p.stdin.Write(data)
	if err != nil {
		p.broke.Store(true)
	}
	return n, err
}

// Close is called by the connection when that is lost.
func (p *pipe) Close() error {
	p.gaveUp.Store(!p.broke.Load())
	return errors.Join(p.stdin.Close(), p.stdout.Close())
}

// end gives a node the time to clean up, and then kills the command.
func (p *pipe) end() {
	if !p.running.Load() {
		return
	}
	_ = p.stdin.Close()
	if !p.greeted.Load() || !p.endsWithin(sdk.StopGrace) {
		_ = p.cmd.Process.Kill()
	}
}

func (p *pipe) endsWithin(patience time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(patience):
		return false
	}
}

// ending says how the command has ended.
func (p *pipe) ending() string {
	name := filepath.Base(p.cmd.Path)
	if !p.hasExited() {
		return name + " closed its stdout" + p.lastWords()
	}
	return fmt.Sprintf("%s ended (%s)%s", name, p.cmd.ProcessState, p.lastWords())
}

func (p *pipe) hasExited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// advice names the usual causes of a command that ends before the greeting.
func (p *pipe) advice() string {
	switch {
	case strings.Contains(p.said.String(), `unknown command "node"`):
		return "; the toolhost there is too old to be a node, so install this release"
	case p.hasExited() && p.cmd.ProcessState.ExitCode() == 127:
		return "; toolhost may be missing there, so install it or give its full path"
	}
	return ""
}

// lastWords returns the end of what the command has printed, as the end of a sentence.
// It keeps lines whole, since only the host can tell where a secret lies.
func (p *pipe) lastWords() string {
	lines := strings.FieldsFunc(p.said.String(), func(r rune) bool { return r == '\n' || r == '\r' })
	if len(lines) == 0 {
		return ""
	}
	return ", and said: " + strings.Join(lines[max(len(lines)-maxLastWords, 0):], " / ")
}

// said keeps the last lines of a command's messages, and logs them all.
type said struct {
	mu   sync.Mutex // guards text
	text string
}

func (s *said) Write(data []byte) (int, error) {
	_, _ = os.Stderr.Write(data)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text += string(data)
	if len(s.text) > maxSaidBytes {
		_, s.text, _ = strings.Cut(s.text[len(s.text)-maxSaidBytes/2:], "\n")
	}
	return len(data), nil
}

func (s *said) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text
}

func (s *said) forget() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.text = ""
}

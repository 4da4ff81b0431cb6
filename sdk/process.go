package sdk

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// process is a plugin's process. It stands in for go-plugin's own runner, which
// hands the plugin the host's stdin, lets it outlive the host, and waits for
// ever on pipes that a grandchild holds.
type process struct {
	plugin Plugin
	token  string

	// start sets these, then closes started.
	socketDir string
	cmd       *exec.Cmd
	lifeline  io.WriteCloser
	stdout    io.ReadCloser
	started   chan struct{}
	exited    chan struct{}
}

func newProcess(p Plugin, token string) *process {
	return &process{plugin: p, token: token, started: make(chan struct{}), exited: make(chan struct{})}
}

func (p *process) start(handshakeEnv []string, socketDir string) (err error) {
	p.socketDir = socketDir
	if !filepath.IsAbs(p.plugin.Path) {
		return errors.New("its path is not absolute")
	}
	cmd := exec.Command(p.plugin.Path, p.plugin.Args...)
	cmd.Dir = p.plugin.Dir
	cmd.Env = slices.Concat(handshakeEnv, p.plugin.Env)
	cmd.SysProcAttr = detached()
	cmd.ExtraFiles = noExtraFiles()
	cmd.Stderr = p.plugin.Log
	cmd.WaitDelay = 100 * time.Millisecond
	p.lifeline, err = cmd.StdinPipe()
	if err != nil {
		return err
	}
	// Not StdoutPipe, which Wait would close before the last words have been read.
	stdout, childStdout, err := os.Pipe()
	if err != nil {
		return err
	}
	defer childStdout.Close()
	cmd.Stdout = childStdout
	if err := cmd.Start(); err != nil {
		_ = stdout.Close()
		return err
	}
	p.cmd, p.stdout = cmd, stdout
	_, _ = io.WriteString(p.lifeline, p.token+"\n")
	close(p.started)
	go func() {
		defer close(p.exited)
		_ = cmd.Wait()
		time.AfterFunc(cmd.WaitDelay, p.closeStdout) // A grandchild may hold it open.
	}()
	return nil
}

// end asks the plugin to clean up and exit, and kills it if it does not.
func (p *process) end() {
	if p.ID() == "" {
		return
	}
	_ = p.lifeline.Close()
	select {
	case <-p.exited:
	case <-time.After(2 * StopGrace):
		p.kill()
		<-p.exited
	}
}

func (p *process) closeStdout() {
	if p.ID() != "" {
		_ = p.stdout.Close()
	}
}

func (p *process) kill() {
	if p.ID() != "" {
		_ = p.cmd.Process.Kill()
	}
}

// The methods below are go-plugin's runner.Runner.

func (p *process) ID() string {
	select {
	case <-p.started:
		return strconv.Itoa(p.cmd.Process.Pid)
	default:
		return ""
	}
}

func (p *process) Name() string                    { return p.plugin.Path }
func (p *process) Start(context.Context) error     { return nil }
func (p *process) Diagnose(context.Context) string { return "" }
func (p *process) Stdout() io.ReadCloser           { return p.stdout }
func (p *process) Stderr() io.ReadCloser           { return io.NopCloser(strings.NewReader("")) }

func (p *process) Wait(context.Context) error {
	<-p.exited
	return nil
}

func (p *process) Kill(context.Context) error {
	p.kill()
	return nil
}

// PluginToHost keeps the token and the specs on this machine.
func (p *process) PluginToHost(network, address string) (string, string, error) {
	if network == "tcp" {
		if addr, err := netip.ParseAddrPort(address); err != nil || !addr.Addr().IsLoopback() {
			return "", "", fmt.Errorf("it listens on %q, which is not a loopback address", address)
		}
	}
	return network, address, nil
}

func (p *process) HostToPlugin(network, address string) (string, string, error) {
	return network, address, nil
}

// removeSocketDir removes a folder that holds nothing but sockets.
func removeSocketDir(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if entry.Type() == fs.ModeSocket {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	_ = os.Remove(dir)
}

package gitlogin

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/toolhost/toolhost/host/internal/usergit"
	"github.com/toolhost/toolhost/redaction"
	"github.com/toolhost/toolhost/sdk"
)

const (
	// inside is the folder in which a command finds its session's files.
	inside = "/sandbox-logins"
	// maxConnections is how many connections to one socket are served at once.
	maxConnections = 8
)

// Session lends the logins of a Need to one call.
type Session struct {
	// Secrets must be masked in all that the call prints.
	Secrets []redaction.Secret

	// missing are notes on what is missing outside.
	missing []string
	// loginSocket is one of those that give a password, or "".
	loginSocket string
	// withdrawn says that a hook has begun, and missed that a password was asked for since.
	withdrawn, missed atomic.Bool

	dir       string
	placed    []sdk.Placed
	variables []string
	settings  []usergit.Setting
	cancel    context.CancelFunc
	serving   sync.WaitGroup
}

// Open gets the logins, and serves them until Close. It keeps its files, which hold
// no secret, below a folder that no sandbox shows. binary is a toolhost binary that is shown.
func (n Need) Open(ctx context.Context, folder, binary string) (*Session, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(folder, "")
	if err != nil {
		return nil, err
	}
	// The empty value turns off the helpers that a repository has, which would store the password.
	s := &Session{dir: dir, settings: []usergit.Setting{{Key: "credential.helper"}}}
	ctx, s.cancel = context.WithCancel(ctx)
	for i, r := range n.remotes {
		if r.origin != "" {
			err = errors.Join(err, s.lendPassword(ctx, n, r, i))
		}
	}
	err = errors.Join(err, s.wrapHooks(n.hasRefHook), s.lendSSH(ctx, n))
	if n.signer != nil {
		err = errors.Join(err, s.lendSigner(ctx, n.signer, binary))
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// IfFailed returns the notes for a call that has failed.
func (s *Session) IfFailed() []string {
	if !s.missed.Load() {
		return s.missing
	}
	return append(slices.Clip(s.missing), "The password is withdrawn when the first git hook starts, and was asked for after that. "+
		"Name one remote at a time, or leave this command to the user.")
}

// Close takes the logins back.
func (s *Session) Close() {
	s.cancel()
	s.serving.Wait()
	_ = os.RemoveAll(s.dir)
}

// Apply returns spec with the logins.
func (s *Session) Apply(spec sdk.Spec) sdk.Spec {
	// git reads these last, so they win over all other settings.
	const key = "GIT_CONFIG_PARAMETERS="
	var parameters []string
	if at := slices.IndexFunc(spec.Environment, func(variable string) bool { return strings.HasPrefix(variable, key) }); at >= 0 {
		parameters = append(parameters, strings.TrimPrefix(spec.Environment[at], key))
	}
	for _, setting := range s.settings {
		parameters = append(parameters, usergit.Quote(setting.Key+"="+setting.Value))
	}
	added := append(slices.Clone(s.variables), key+strings.TrimSpace(strings.Join(parameters, " ")))
	replaced := func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.ContainsFunc(added, func(other string) bool { return strings.HasPrefix(other, name+"=") })
	}
	spec.Environment = append(slices.DeleteFunc(slices.Clone(spec.Environment), replaced), added...)
	spec.Files.Placed = slices.Concat(spec.Files.Placed, s.placed)
	return spec
}

// lendSSH gives ssh inside the user's settings and known keys for the remotes, and their agent.
func (s *Session) lendSSH(ctx context.Context, n Need) (err error) {
	var config, known string
	for i, r := range n.remotes {
		if r.ssh == nil {
			continue
		}
		var keys []string
		for j, key := range r.ssh.publicKeys() {
			name := fmt.Sprintf("key-%d-%d.pub", i, j)
			err = errors.Join(err, s.place(name, key, 0o600))
			keys = append(keys, path.Join(inside, name))
		}
		config += r.ssh.block(keys)
		known += r.ssh.knownKeys(ctx, n.outside)
		agent := r.ssh.agent()
		if agent == "" {
			s.missing = append(s.missing, "No ssh agent runs where toolhost was started, and key files stay outside the sandbox. "+
				"The user has to start one, run ssh-add, and start toolhost with its SSH_AUTH_SOCK.")
			continue
		}
		name := fmt.Sprint("agent-", i)
		config += "IdentityAgent " + path.Join(inside, name) + "\n"
		err = errors.Join(err, s.serve(ctx, name, func(conn net.Conn) { relayAgent(ctx, conn, agent) }))
	}
	if config == "" {
		return nil
	}
	// Addresses in the sandbox are made up, so only the name is checked.
	config = "BatchMode yes\nCheckHostIP no\nUpdateHostKeys no\nUserKnownHostsFile " + inside + "/known_hosts\n" + config
	s.variables = append(s.variables, "GIT_SSH_COMMAND=ssh -F "+inside+"/ssh_config")
	return errors.Join(err, s.place("ssh_config", config, 0o644), s.place("known_hosts", known, 0o644))
}

func (s *Session) place(name, content string, mode os.FileMode) error {
	s.placed = append(s.placed, sdk.Placed{Path: filepath.Join(s.dir, name), At: path.Join(inside, name)})
	return os.WriteFile(filepath.Join(s.dir, name), []byte(content), mode)
}

// serve has handle take the connections to a socket inside, until ctx ends.
func (s *Session) serve(ctx context.Context, name string, handle func(net.Conn)) error {
	dir, err := os.Open(s.dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	// The folder's own path may be too long for a socket's address.
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), name)})
	if err != nil {
		return err
	}
	listener.SetUnlinkOnClose(false)
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	s.placed = append(s.placed, sdk.Placed{Path: filepath.Join(s.dir, name), At: path.Join(inside, name)})
	for range maxConnections {
		s.serving.Go(func() {
			for {
				conn, err := listener.Accept()
				if err != nil {
					return
				}
				forget := context.AfterFunc(ctx, func() { _ = conn.Close() })
				handle(conn)
				forget()
				_ = conn.Close()
			}
		})
	}
	return nil
}

package gitlogin

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/toolhost/toolhost/host/internal/usergit"
	"github.com/toolhost/toolhost/redaction"
	"github.com/toolhost/toolhost/sdk"
)

const (
	// inside is the folder in which a command finds its session's files.
	inside = "/sandbox-logins"
	// helperTimeout leaves a person time to answer a credential helper's window.
	helperTimeout = 2 * time.Minute
	// maxConnections is how many connections to one socket are served at once.
	maxConnections = 8
)

// Session lends the logins of a Need to one call.
type Session struct {
	// Secrets must be masked in all that the call prints.
	Secrets []redaction.Secret
	// IfFailed are notes on what is missing outside, for a call that fails.
	IfFailed []string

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
			s.lendPassword(ctx, n, r, i)
		}
	}
	err = s.lendSSH(ctx, n.remotes)
	if n.signer != nil {
		err = errors.Join(err, s.lendSigner(ctx, n.signer, binary))
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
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
		parameters = append(parameters, quote(setting.Key+"="+setting.Value))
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

// quote quotes text as a shell and git read it.
func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// lendPassword asks the user's credential helper, and has git inside give the
// answer to that remote alone.
func (s *Session) lendPassword(ctx context.Context, n Need, r remote, index int) {
	ctx, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	// It runs in no repository, with the settings that may be believed of the command's.
	cmd := exec.CommandContext(ctx, n.git, "credential", "fill")
	cmd.Dir, cmd.WaitDelay, cmd.Stdin = "/", time.Second, strings.NewReader("url="+r.address+"\n\n")
	settings := append([]usergit.Setting{{Key: "credential.helper"}}, n.credentials...)
	cmd.Env = append(os.Environ(), "GIT_TERMINAL_PROMPT=0", fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)))
	for i, setting := range settings {
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting.Key), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting.Value))
	}
	answer, _ := cmd.Output()
	var user, password string
	for line := range strings.SplitSeq(string(answer), "\n") {
		switch name, value, _ := strings.Cut(line, "="); name {
		case "username":
			user = value
		case "password":
			password = value
		}
	}
	if user == "" && password == "" {
		s.IfFailed = append(s.IfFailed, fmt.Sprintf("Outside the sandbox, git's credential helper has nothing for %q. If the remote needs a login, "+
			"the user has to push once from a terminal, with a helper in their own git settings.", r.host.String()))
		return
	}

	s.Secrets = append(s.Secrets, secretsOf(user, password)...)
	variable := fmt.Sprint("TOOLHOST_GIT_LOGIN_", index)
	s.variables = append(s.variables, variable+"=username="+user+"\npassword="+password)
	helper := `!f() { test "$1" != get || printf '%s\n' "$` + variable + `"; }; f`
	s.settings = append(s.settings, usergit.Setting{Key: "credential." + r.origin + ".helper", Value: helper})
}

func secretsOf(user, password string) []redaction.Secret {
	const name = "git_credential"
	secret := password
	if password == "" || password == "x-oauth-basic" { // The user's name is the token.
		secret = user
	}
	return []redaction.Secret{{Name: name, Value: secret}, {Name: name, Value: base64.StdEncoding.EncodeToString([]byte(user + ":" + password))}}
}

// lendSSH gives ssh inside the user's settings and known keys for the remotes, and their agent.
func (s *Session) lendSSH(ctx context.Context, remotes []remote) (err error) {
	var config, known string
	for i, r := range remotes {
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
		known += r.ssh.knownKeys(ctx)
		agent := r.ssh.agent()
		if agent == "" {
			s.IfFailed = append(s.IfFailed, "No ssh agent runs where toolhost was started, and key files stay outside the sandbox. "+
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

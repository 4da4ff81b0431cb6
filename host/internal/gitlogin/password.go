package gitlogin

// This file lends the password of a remote that is reached over HTTP.

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/host/internal/usergit"
	"github.com/toolhost/toolhost/redaction"
)

const (
	// helperTimeout leaves a person time to answer a credential helper's window.
	helperTimeout        = 2 * time.Minute
	maxCacheRequestBytes = 64 << 10
)

// hookWrapper stands in for each hook. It takes the setting that leads git to it, and a
// login's socket. A hook that calls Git LFS needs the login for its uploads.
const hookWrapper = `#!/bin/sh
GIT_CONFIG_PARAMETERS=${GIT_CONFIG_PARAMETERS%%%%%[1]q*}${GIT_CONFIG_PARAMETERS#*%[1]q}
hook=$(git rev-parse --git-path hooks)/${0##*/} || exit
test -x "$hook" || exit 0
grep -q '^[^#]*git[ -]lfs ' "$hook" || git credential-cache --socket %[2]s exit || exit
exec "$hook" "$@"
`

// refHook runs twice for each ref that is fetched, so a needless wrapper would take long.
const refHook = "reference-transaction"

// usualHooks are the others that a push, fetch, pull or clone can run.
var usualHooks = strings.Fields(`pre-push pre-auto-gc post-checkout post-index-change pre-merge-commit post-merge
	pre-rebase post-rewrite pre-commit prepare-commit-msg commit-msg post-commit applypatch-msg pre-applypatch post-applypatch`)

// lendPassword asks the user's credential helper, and has git inside give the
// answer to that remote alone.
func (s *Session) lendPassword(ctx context.Context, n Need, r remote, index int) error {
	asking, cancel := context.WithTimeout(ctx, helperTimeout)
	defer cancel()
	// It runs in no repository, with the settings that may be believed of the command's.
	cmd := n.outside.command(asking, n.outside.Git, "credential", "fill")
	cmd.Stdin = strings.NewReader("url=" + r.address + "\n\n")
	settings := append([]usergit.Setting{{Key: "credential.helper"}}, n.credentials...)
	cmd.Env = append(cmd.Env, "GIT_TERMINAL_PROMPT=0", fmt.Sprint("GIT_CONFIG_COUNT=", len(settings)))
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
		s.missing = append(s.missing, fmt.Sprintf("Outside the sandbox, git's credential helper has nothing for %q. If the remote needs a login, "+
			"the user has to log in once from a terminal, with a helper in their own git settings.", r.host.String()))
		return nil
	}

	s.Secrets = append(s.Secrets, secretsOf(user, password)...)
	name, login := fmt.Sprint("login-", index), "username="+user+"\npassword="+password+"\n"
	s.loginSocket = path.Join(inside, name)
	s.settings = append(s.settings, usergit.Setting{Key: "credential." + r.origin + ".helper", Value: "cache --socket " + s.loginSocket})
	return s.serve(ctx, name, func(conn net.Conn) { s.answerCache(conn, login) })
}

// answerCache acts as the daemon of git's helper "cache". After an exit, it has no login left.
func (s *Session) answerCache(conn net.Conn, login string) {
	request, _ := io.ReadAll(io.LimitReader(conn, maxCacheRequestBytes))
	action, _, _ := strings.Cut(string(request), "\n")
	switch {
	case action == "action=exit":
		s.withdrawn.Store(true)
	case action != "action=get":
	case s.withdrawn.Load():
		s.missed.Store(true)
	default:
		_, _ = io.WriteString(conn, login)
	}
}

// wrapHooks has the passwords withdrawn before the first hook runs. Hooks often run
// the project's code, and git has logged in by then.
func (s *Session) wrapHooks(hasRefHook bool) (err error) {
	if s.loginSocket == "" {
		return nil
	}
	setting := usergit.Setting{Key: "core.hooksPath", Value: inside}
	s.settings = append(s.settings, setting)
	script := fmt.Sprintf(hookWrapper, " "+usergit.Quote(setting.Key+"="+setting.Value), s.loginSocket)
	names := slices.Clone(usualHooks)
	if hasRefHook {
		names = append(names, refHook)
	}
	for _, name := range names {
		err = errors.Join(err, s.place(name, script, 0o755))
	}
	return err
}

func secretsOf(user, password string) []redaction.Secret {
	const name = "git_credential"
	secret := password
	if password == "" || password == "x-oauth-basic" { // The user's name is the token.
		secret = user
	}
	return []redaction.Secret{{Name: name, Value: secret}, {Name: name, Value: base64.StdEncoding.EncodeToString([]byte(user + ":" + password))}}
}

// Package reexec lets one binary start itself again in another role: as a
// built-in plugin, as the confinement probe, as a job's supervisor, or as git's
// signing program in the sandbox.
package reexec

import (
	"os"
	"strings"
)

const prefix = "--toolhost-role="

// Role is a job that the binary can be started for.
type Role string

// The roles.
const (
	Local      Role = "process-local"
	Shell      Role = "process-shell"
	Sandbox    Role = "process-sandbox"
	Remote     Role = "process-remote"
	Supervisor Role = "supervisor"
	Signer     Role = "git-signer"
)

// Argument returns the first argument that starts a binary in this role.
func (r Role) Argument() string { return prefix + string(r) }

// These are only written during initialization and at the top of main.
var (
	mains      = map[Role]func(){}
	dispatched bool
)

// Register names the main function of a role.
func Register(role Role, main func()) { mains[role] = main }

// Dispatch runs the role that this process was started in and exits, or
// returns if there is none.
func Dispatch() {
	dispatched = true
	if len(os.Args) < 2 {
		return
	}
	if name, ok := strings.CutPrefix(os.Args[1], prefix); ok && mains[Role(name)] != nil {
		mains[Role(name)]()
		os.Exit(0)
	}
}

// Self returns this program's file if it has called Dispatch, and so can play
// the roles. Otherwise it returns "".
func Self() string {
	if !dispatched {
		return ""
	}
	path, _ := os.Executable()
	return path
}

package governance

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// Unconfigured is the match target of a tool with no working builder. No
// approval is ever bound to it.
const Unconfigured = "unconfigured"

// Target is what an approval is bound to: all that tells one call from another.
type Target struct {
	Tool string
	// Node is empty for the host's own machine.
	Node       string
	Backend    string
	Executable string
	Arguments  []string
	// Command is the shell text of a job. That of process.shell is its one argument.
	Command   string
	Workdir   string
	Overrides map[string]string
	// Stdin is nil for the null device, which differs from an empty pipe.
	Stdin []byte
	// Access is what the call asks for beyond the policy.
	Access Access
	// Logins say what the call may do in the user's name, such as push to one remote.
	Logins []string
}

// String returns the match target. It is a digest of the canonical encoding,
// so that it can be shown and stored without the secrets in the arguments.
func (t Target) String() string {
	sum := sha256.Sum256(t.encode())
	return "v1:" + t.Tool + ":" + hex.EncodeToString(sum[:])
}

// encode writes each value behind its name and length, so no value can pass
// for two, or for part of another.
func (t Target) encode() []byte {
	out := append(make([]byte, 0, 256), "toolhost.match_target.v1\n"...)
	field := func(name, value string) {
		out = strconv.AppendInt(append(append(out, name...), ' '), int64(len(value)), 10)
		out = append(append(append(out, ':'), value...), '\n')
	}
	field("tool", t.Tool)
	if t.Node != "" {
		field("node", t.Node)
	}
	field("backend", t.Backend)
	field("executable", t.Executable)
	for _, argument := range t.Arguments {
		field("argument", argument)
	}
	if t.Command != "" {
		field("command", t.Command)
	}
	field("workdir", t.Workdir)
	for _, key := range slices.Sorted(maps.Keys(t.Overrides)) {
		field("key", key)
		field("value", t.Overrides[key])
	}
	if t.Stdin != nil {
		field("stdin", fmt.Sprintf("%x", sha256.Sum256(t.Stdin)))
	}
	for _, list := range t.Access.Lists() {
		for _, item := range list.Items {
			field(list.Kind, item)
		}
	}
	for _, login := range t.Logins {
		field("login", login)
	}
	return out
}

package governance

import (
	"maps"
	"slices"
	"strings"
)

// Accounts are the programs whose logins the host knows how to lend.
var Accounts = []string{"aws", "codex", "gh", "kubectl", "terraform"}

// Login is what a program is lent of the user's, when it is a whole call.
type Login struct {
	// Accounts are among the package's Accounts.
	Accounts []string `json:",omitempty"`
	// Secrets are names of the host's variables. A * stands for any text.
	Secrets []string `json:",omitempty"`
	// Servers are hosts, as SplitServer reads them.
	Servers []string `json:",omitempty"`
	// Variables are set for the program alone.
	Variables map[string]string `json:",omitempty"`
}

// IsZero reports whether l lends nothing.
func (l Login) IsZero() bool {
	return len(l.Accounts)+len(l.Secrets)+len(l.Servers)+len(l.Variables) == 0
}

// With returns all of l and other. It shares no memory with them.
func (l Login) With(other Login) Login {
	both := Login{Accounts: union(l.Accounts, other.Accounts), Secrets: union(l.Secrets, other.Secrets), Servers: union(l.Servers, other.Servers)}
	if len(l.Variables)+len(other.Variables) > 0 {
		both.Variables = map[string]string{}
		maps.Copy(both.Variables, l.Variables)
		maps.Copy(both.Variables, other.Variables)
	}
	return both
}

// String says on one line what l lends.
func (l Login) String() string {
	var parts []string
	for _, list := range []AccessList{{"your login for", l.Accounts}, {"your", l.Secrets}, {"hosts", l.Servers}, {"variables", slices.Sorted(maps.Keys(l.Variables))}} {
		if len(list.Items) > 0 {
			parts = append(parts, list.Kind+" "+strings.Join(list.Items, ", "))
		}
	}
	return strings.Join(parts, "; ")
}

// SplitServer reads "HOST", "$VARIABLE" or "$VARIABLE|HOST". The variable holds a URL,
// and the host is for when that is not set.
func SplitServer(server string) (variable, host string) {
	rest, isVariable := strings.CutPrefix(server, "$")
	if !isVariable {
		return "", server
	}
	variable, host, _ = strings.Cut(rest, "|")
	return variable, host
}

// LoginBy returns the entry's login, with that of the rule that has a name.
func (e Executable) LoginBy(rule string) Login {
	if at := slices.IndexFunc(e.Rules, func(r Rule) bool { return r.Name == rule }); at >= 0 {
		return e.Login.With(e.Rules[at].Login)
	}
	return e.Login
}

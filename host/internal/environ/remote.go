package environ

import (
	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/sdk"
)

// ForNode returns the environment on a machine: that machine's own, with the policy's
// variables and secrets. It has nothing else of this process's, whatever the policy inherits.
// Give its methods a backend with no home, since the machine's variables have that.
func ForNode(policy *config.Policy, machine sdk.Machine) *Environment {
	none := func() variables { return variables{} }
	e := &Environment{under: parseVariables(machine.Environment), over: variables{}, inherit: true, local: true, passed: none, passedWithHosts: none, passedWithHome: none}
	e.under.set("PATH", SearchPath(machine.SearchPaths))
	e.own = e.under
	_, written := policy.WithoutFindings()
	for key, value := range written.Base {
		if key != "PATH" {
			e.over.set(key, value)
		}
	}
	e.over.setFromProcess(policy.Environment.Secrets)
	delete(e.over, FoldKey(TokenVariable))
	return e
}

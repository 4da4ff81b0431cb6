package config

import (
	"slices"

	"github.com/toolhost/toolhost/governance"
)

// HostVariables returns the sorted names of the host's variables that the policy depends
// on: the secrets that it gives or lends to programs, and all others. A * stands for any text.
func (p *Policy) HostVariables() (secrets, others []string) {
	secrets = slices.Clone(p.Environment.Secrets)
	if p.source != nil {
		others = slices.Clone(p.source.variables)
	}
	for _, t := range p.Toolchains {
		others = append(others, t.Variables()...)
	}
	for _, entry := range p.Executables {
		login := entry.Login
		for _, rule := range entry.Rules {
			login = login.With(rule.Login)
		}
		secrets = append(secrets, login.Secrets...)
		for _, server := range login.Servers {
			if variable, _ := governance.SplitServer(server); variable != "" {
				others = append(others, variable)
			}
		}
	}
	slices.Sort(secrets)
	slices.Sort(others)
	return slices.Compact(secrets), slices.Compact(others)
}

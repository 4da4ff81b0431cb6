package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"github.com/toolhost/toolhost/governance"
)

// fingerprint ties a file's hash to the policy that it evaluated to.
type fingerprint struct{ SHA256, Digest string }

// fields is a Policy without its JSON methods.
type fields Policy

type encodedPolicy struct {
	*fields
	Loaded  *fingerprint
	Offline *bool
}

// SHA256 identifies the policy to people. For a loaded policy that has not
// been changed since, it is the hex SHA-256 of the file's text, with no
// byte-order mark and with LF for CRLF. With included files, it is that of all the
// files' digests, one to a line. For any other policy it is the Digest.
func (p *Policy) SHA256() string {
	digest := p.Digest()
	if digest == p.loaded.Digest {
		return p.loaded.SHA256
	}
	return digest
}

// Digest returns the hex SHA-256 of the evaluated policy. Unlike SHA256 it
// follows the values of variables and env(), and ignores comments and layout.
func (p *Policy) Digest() string {
	encoded, _ := json.Marshal((*fields)(p)) // No field has a type that can fail.
	return hexSHA256(encoded)
}

func hexSHA256(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

// MarshalJSON encodes the policy so that its SHA256 and Digest survive.
func (p Policy) MarshalJSON() ([]byte, error) {
	return json.Marshal(encodedPolicy{(*fields)(&p), &p.loaded, &p.Offline})
}

// UnmarshalJSON replaces the policy with one that MarshalJSON encoded.
func (p *Policy) UnmarshalJSON(data []byte) error {
	*p = Policy{}
	return json.Unmarshal(data, &encodedPolicy{(*fields)(p), &p.loaded, &p.Offline})
}

// clone returns a copy that shares nothing changeable with p.
func (p *Policy) clone() *Policy {
	c := *p
	detach(&c.Process.SearchPaths, &c.Environment.Overrides, &c.Environment.Secrets,
		&c.Tools.Bundles, &c.Tools.Allow, &c.Tools.Deny,
		&c.Sandbox.Read, &c.Sandbox.Write, &c.Sandbox.Protect, &c.Sandbox.Hide, &c.Guards.Add, &c.Guards.Remove, &c.Guards.Ceiling,
		&c.Network.Hosts, &c.Network.DenyHosts)
	c.Network.Ports = slices.Clone(c.Network.Ports)
	if c.Changes.Record != nil {
		c.Changes.Record = new(*c.Changes.Record)
	}
	c.Collector.Headers = maps.Clone(c.Collector.Headers)
	detach(&c.Included, &c.Packs)
	c.Guidance, c.Toolchains = slices.Clone(c.Guidance), slices.Clone(c.Toolchains)
	for i := range c.Guidance {
		detach(&c.Guidance[i].Examples)
	}
	for i := range c.Toolchains {
		c.Toolchains[i] = c.Toolchains[i].Clone()
	}
	c.Sandbox.Patterns = slices.Clone(c.Sandbox.Patterns)
	c.Environment.Base, c.Patterns = cloneMap(c.Environment.Base), cloneMap(c.Patterns)
	c.Profiles, c.Backends = cloneMap(c.Profiles), cloneMap(c.Backends)
	for name, profile := range c.Profiles {
		detach(&profile.Allow, &profile.Deny, &profile.Nodes)
		c.Profiles[name] = profile
	}
	for name, backend := range c.Backends {
		backend.Args, backend.Config = slices.Clone(backend.Args), maps.Clone(backend.Config)
		c.Backends[name] = backend
	}
	c.Nodes = cloneMap(c.Nodes)
	for name, node := range c.Nodes {
		detach(&node.Command)
		c.Nodes[name] = node
	}
	c.Executables = slices.Clone(c.Executables)
	for i := range c.Executables {
		entry := &c.Executables[i]
		entry.Flags, entry.Rules = slices.Clone(entry.Flags), slices.Clone(entry.Rules)
		detachAccess(&entry.Access)
		entry.Login = cloneLogin(entry.Login)
		for j := range entry.Rules {
			rule := &entry.Rules[j]
			detach(&rule.Subcommands, &rule.Flags, &rule.RequiredFlags, &rule.OperandPatterns, &rule.Match, &rule.NotMatch)
			rule.FlagValues, rule.UnlessFlags = cloneListTable(rule.FlagValues), cloneListTable(rule.UnlessFlags)
			detachAccess(&rule.Access)
			rule.Login = cloneLogin(rule.Login)
			if rule.MaxOperands != nil {
				rule.MaxOperands = new(*rule.MaxOperands)
			}
		}
	}
	return &c
}

func cloneLogin(l governance.Login) governance.Login {
	detach(&l.Accounts, &l.Secrets, &l.Servers)
	l.Variables = maps.Clone(l.Variables)
	return l
}

func detach(lists ...*[]string) {
	for _, list := range lists {
		*list = slices.Clone(*list)
	}
}

// cloneMap never returns nil, so that a caller can add to the copy.
func cloneMap[V any](m map[string]V) map[string]V {
	c := make(map[string]V, len(m))
	maps.Copy(c, m)
	return c
}

// cloneListTable returns a copy of table that shares nothing with it.
func cloneListTable(table map[string][]string) map[string][]string {
	if table == nil {
		return nil
	}
	c := make(map[string][]string, len(table))
	for name, items := range table {
		detach(&items)
		c[name] = items
	}
	return c
}

package governance

import (
	"slices"
	"strconv"
	"strings"
)

// GateAccess decides a call that would run unasked, but for the access that it asks for.
const GateAccess = "access"

// Access is what a sandboxed program gets beyond the default. A policy, a rule
// and a call all state it in this form.
type Access struct {
	// Hosts are those that it may connect to, as ParseHost reads them.
	Hosts []string `json:"hosts,omitempty"`
	// Ports are those at which the machine's loopback reaches it.
	Ports []int `json:"ports,omitempty"`
	// Read are the paths that it may see, and Write those that it may also change.
	Read  []string `json:"read_paths,omitempty"`
	Write []string `json:"write_paths,omitempty"`
}

// IsZero reports whether a gives nothing.
func (a Access) IsZero() bool { return len(a.Hosts)+len(a.Ports)+len(a.Read)+len(a.Write) == 0 }

// With returns all of a and other, sorted and without repeats. It shares no memory with them.
func (a Access) With(other Access) Access {
	return Access{
		Hosts: union(a.Hosts, other.Hosts), Ports: union(a.Ports, other.Ports),
		Read: union(a.Read, other.Read), Write: union(a.Write, other.Write),
	}
}

func union[T int | string](a, b []T) []T {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// Lists returns the kinds of access that a has, for people to read.
func (a Access) Lists() (lists []AccessList) {
	var ports []string
	for _, port := range a.Ports {
		ports = append(ports, strconv.Itoa(port))
	}
	all := []AccessList{{"hosts", a.Hosts}, {"ports", ports}, {"read", a.Read}, {"write", a.Write}}
	return slices.DeleteFunc(all, func(l AccessList) bool { return len(l.Items) == 0 })
}

// AccessList is one kind of access, named as a policy names it.
type AccessList struct {
	Kind  string
	Items []string
}

// String returns a on one line, as in "hosts example.com; read /srv/data".
func (a Access) String() string {
	var parts []string
	for _, l := range a.Lists() {
		parts = append(parts, l.Kind+" "+strings.Join(l.Items, ", "))
	}
	return strings.Join(parts, "; ")
}

// Quoted returns a copy of a with quote applied to each host and path.
func (a Access) Quoted(quote func(string) string) Access {
	each := func(texts []string) (quoted []string) {
		for _, text := range texts {
			quoted = append(quoted, quote(text))
		}
		return quoted
	}
	return Access{Hosts: each(a.Hosts), Ports: slices.Clone(a.Ports), Read: each(a.Read), Write: each(a.Write)}
}

// GivesAccess reports whether the entry, or any of its rules, has access or a login of its own.
func (e Executable) GivesAccess() bool {
	return !e.Access.IsZero() || !e.Login.IsZero() || slices.ContainsFunc(e.Rules, Rule.GivesAccess)
}

// GivesAccess reports whether the rule has access or a login of its own.
func (r Rule) GivesAccess() bool { return !r.Access.IsZero() || !r.Login.IsZero() }

// AccessBy returns the entry's access, with that of the rule that has a name.
func (e Executable) AccessBy(rule string) Access {
	if at := slices.IndexFunc(e.Rules, func(r Rule) bool { return r.Name == rule }); at >= 0 {
		return e.Access.With(e.Rules[at].Access)
	}
	return e.Access
}

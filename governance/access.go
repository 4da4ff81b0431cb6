package governance

import "slices"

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

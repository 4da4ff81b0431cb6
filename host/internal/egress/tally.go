package egress

import (
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// maxProblems bounds those of each cause that are kept for the notes.
const maxProblems = 32

// tally is a call's account. However much the program does, its size is bounded.
type tally struct {
	entries map[string]*evidence.Host
	// others sums up the hosts that there was no room for.
	others evidence.Host
	// problems are only ever appended to.
	problems []problem
}

// entry returns where to count for a host.
func (t *tally) entry(h governance.Host, allowed bool) *evidence.Host {
	h.Name = slices.Max(spellings(h.Name))
	name := h.String()
	if entry := t.entries[name]; entry != nil {
		return entry
	}
	// A flood of refused names leaves room for the hosts that get data.
	room := evidence.MaxHosts - 1
	if !allowed {
		room /= 2
	}
	if len(t.entries) >= room {
		t.others.Host = evidence.OtherHosts
		return &t.others
	}
	if t.entries == nil {
		t.entries = map[string]*evidence.Host{}
	}
	t.entries[name] = &evidence.Host{Host: name}
	return t.entries[name]
}

func (t *tally) hosts() (hosts []evidence.Host) {
	for _, name := range slices.Sorted(maps.Keys(t.entries)) {
		hosts = append(hosts, *t.entries[name])
	}
	if t.others.Host != "" {
		hosts = append(hosts, t.others)
	}
	return hosts
}

// keep keeps a problem for the notes, and reports whether it is new.
func (t *tally) keep(p problem) bool {
	alike := 0
	for _, kept := range t.problems {
		if kept.cause == p.cause && kept.host == p.host {
			return false
		} else if kept.cause == p.cause {
			alike++
		}
	}
	if alike == maxProblems {
		return false
	}
	p.detail = strings.Clone(p.detail[:min(len(p.detail), maxDetailBytes)])
	t.problems = append(t.problems, p)
	return true
}

// isInside reports whether an address, if the host does not take it, is the sandbox's own loopback.
func isInside(name string) bool {
	address, _ := netip.ParseAddr(name)
	return address.IsLoopback() || address.IsUnspecified()
}

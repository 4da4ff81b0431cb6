package egress

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/toolhost/toolhost/governance"
)

const (
	// A note names hosts until it has so many, or so many bytes of them.
	maxNamed, maxNamedBytes = 6, 120
	maxDetailBytes          = 200
	// maxOtherNotes bounds the notes beside those on hosts that are not listed or denied.
	maxOtherNotes = 3
)

// problem is why a lookup or a connection failed.
type problem struct {
	// host has no port if it was only looked up.
	host  governance.Host
	cause cause
	// detail depends on the cause.
	detail string
}

type cause int

const (
	notListed cause = iota
	// notInside is a port of the loopback that is not listed, and on which no program in the sandbox listens.
	notInside
	denied
	// leadsToLocal has the entry that would allow the address for its detail.
	leadsToLocal
	// wrongName has the name that the TLS connection gave.
	wrongName
	badHello
	tooMany
	// unreachable is no refusal. It has the error.
	unreachable
	// unpublished is no refusal either. Its host is only a port.
	unpublished
)

// Error returns the note on a problem, if that is not one of those that share a note.
func (p *problem) Error() string {
	host := strconv.Quote(entryFor(p.host))
	switch p.cause {
	case leadsToLocal:
		return fmt.Sprintf("The sandbox refused %s, since that name leads to a local address. To allow it, repeat the call with %s added to hosts.", host, strconv.Quote(p.detail))
	case wrongName:
		return fmt.Sprintf("The sandbox refused a TLS connection to %s, since it gave the server name %+q. Connect to a host by its own name.", host, p.detail)
	case badHello:
		return fmt.Sprintf("The sandbox refused a connection to %s, since the server name in its TLS handshake could not be read.", host)
	case tooMany:
		return fmt.Sprintf("The sandbox refused a connection to %s, since the call had %d open. Open fewer at once.", host, maxConnections)
	case unreachable:
		return fmt.Sprintf("%s is allowed, but could not be reached from this machine: %s.", host, p.detail)
	case unpublished:
		return fmt.Sprintf("A program in the sandbox listens on port %d, but cannot be reached from outside, since that port is taken on this machine "+
			"or is only for root. Stop the program that has it, or use another port.", p.host.Port)
	}
	return "The sandbox refused " + host + "."
}

// notes words the problems. listeners returns the ports that the machine listens on.
func notes(problems []problem, published []int, offline bool, listeners func() []int) []string {
	var wanted, forbidden, others []string
	var ports []int
	portUnknown := false
	if slices.ContainsFunc(problems, func(p problem) bool { return p.cause == notInside }) {
		ports = listeners()
	}
	for _, p := range problems {
		switch p.cause {
		case notInside:
			// A program that waits for its own server needs no note.
			if slices.Contains(ports, p.host.Port) && !slices.Contains(published, p.host.Port) {
				wanted = append(wanted, entryFor(p.host))
			}
		case notListed:
			wanted = append(wanted, entryFor(p.host))
			portUnknown = portUnknown || p.host.Port == 0
		case denied:
			forbidden = append(forbidden, entryFor(p.host))
		default:
			if note := p.Error(); len(others) < maxOtherNotes && !slices.Contains(others, note) {
				others = append(others, note)
			}
		}
	}
	var all []string
	if len(wanted) > 0 {
		all = append(all, noteOnWanted(wanted, portUnknown, offline))
	}
	if len(forbidden) > 0 {
		_, list := name(forbidden)
		all = append(all, fmt.Sprintf("The sandbox refused %s, which sandbox.deny_hosts rules out. No call can ask for that.", list))
	}
	return append(all, others...)
}

func noteOnWanted(entries []string, portUnknown, offline bool) string {
	named, list := name(entries)
	if offline {
		return fmt.Sprintf(`The sandbox refused %s, since the policy sets sandbox.network = "none". No call can ask for a host.`, list)
	}
	note := fmt.Sprintf("The sandbox refused %s. To ask for access, repeat the call with hosts: [%s] (on the command line, --host %s).",
		list, strings.Join(named, ", "), strings.Join(named, " --host "))
	if portUnknown {
		note += ` For a port other than 80 and 443, add it to the name, as ":22" for ssh.`
	}
	return note
}

// name quotes the first few entries, and lists them for a sentence.
func name(entries []string) (named []string, list string) {
	for _, entry := range entries {
		quoted := strconv.Quote(entry)
		if slices.Contains(named, quoted) {
			continue
		}
		if len(named) == maxNamed || len(list) > maxNamedBytes || (len(named) > 0 && len(quoted) > maxNamedBytes) {
			return named, list + " and more"
		}
		named = append(named, quoted)
		list = strings.Join(named, ", ")
	}
	return named, list
}

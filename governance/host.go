package governance

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strconv"
	"strings"
)

const (
	maxNameBytes  = 253
	maxLabelBytes = 63
	// MaxPort is the highest TCP port.
	MaxPort = 65535
)

// Host is an entry of a list of hosts, such as "example.com", "*.example.com:8443"
// or "[::1]:5432".
type Host struct {
	// Name is a name in lower case with no final dot, or an address with no brackets.
	Name string
	// Wildcard says that the entry means every name below Name, at any depth, and not Name itself.
	Wildcard bool
	// Port is zero if the entry has none.
	Port int
}

// ParseHost reads an entry. Its errors say what to write, and do not repeat the entry.
func ParseHost(entry string) (Host, error) {
	if strings.ContainsAny(entry, "/@") {
		return Host{}, errors.New(`write only a name and an optional port, as in "example.com:8443", with no scheme, user, path or address range`)
	}
	name, port, err := splitPort(entry)
	if err != nil {
		return Host{}, err
	}
	h := Host{Port: port}
	name, h.Wildcard = strings.CutPrefix(name, "*.")
	h.Name = FoldName(name)
	if address, err := netip.ParseAddr(h.Name); err == nil && !h.Wildcard && address.Zone() == "" {
		return h, nil
	}
	return h, checkName(h.Name)
}

func splitPort(entry string) (name string, port int, err error) {
	name, digits, hasPort := strings.Cut(entry, ":")
	if inside, bracketed := strings.CutPrefix(entry, "["); bracketed {
		address, rest, closed := strings.Cut(inside, "]")
		digits, hasPort = strings.CutPrefix(rest, ":")
		if !closed || !strings.Contains(address, ":") || (rest != "" && !hasPort) {
			return "", 0, errors.New(`brackets hold an IPv6 address, as in "[::1]:5432"`)
		}
		name = address
	} else if strings.Contains(digits, ":") {
		return "", 0, errors.New(`put an IPv6 address in brackets, as in "[::1]:5432"`)
	}
	if !hasPort {
		return name, 0, nil
	}
	number, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || number == 0 {
		return "", 0, fmt.Errorf("a port is one number from 1 to %d", MaxPort)
	}
	return name, int(number), nil
}

func checkName(name string) error {
	if strings.Contains(name, "*") {
		return errors.New(`a wildcard stands only before a domain, as in "*.example.com"`)
	}
	foreign := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '-' && r != '_' }
	labels := strings.Split(name, ".")
	for _, label := range labels {
		if label == "" || len(label) > maxLabelBytes || len(name) > maxNameBytes || label[0] == '-' || strings.ContainsFunc(label, foreign) {
			return errors.New(`write one name of letters, digits, hyphens and dots, and an international name in its "xn--" form`)
		}
	}
	// Resolvers take names such as "127.1" and "0x7f000001" for addresses.
	if last := labels[len(labels)-1]; strings.Trim(last, "0123456789") == "" || strings.HasPrefix(last, "0x") {
		return errors.New(`write an address in full, as in "192.0.2.1"`)
	}
	return nil
}

// FoldName returns a name or an address in the form that Host.Name has.
func FoldName(name string) string {
	name = strings.TrimSuffix(name, ".")
	if address, err := netip.ParseAddr(name); err == nil {
		return address.Unmap().String()
	}
	// Unicode's rules would fold other letters into ASCII ones.
	folded := []byte(name)
	for i, b := range folded {
		if 'A' <= b && b <= 'Z' {
			folded[i] = b - 'A' + 'a'
		}
	}
	return string(folded)
}

// String returns the entry in its one canonical spelling.
func (h Host) String() string {
	text := h.Name
	if strings.Contains(text, ":") {
		text = "[" + text + "]"
	}
	if h.Wildcard {
		text = "*." + text
	}
	if h.Port != 0 {
		text += ":" + strconv.Itoa(h.Port)
	}
	return text
}

// Ports returns the ports that the entry allows: its own, or else 80 and 443.
func (h Host) Ports() []int {
	if h.Port == 0 {
		return []int{80, 443}
	}
	return []int{h.Port}
}

// matchesName reports whether the entry covers a name or address, on some port.
func (h Host) matchesName(name string) bool {
	name = FoldName(name)
	if h.Wildcard {
		return strings.HasSuffix(name, "."+h.Name)
	}
	return name == h.Name
}

// coversNames reports whether every name of other is one of h.
func (h Host) coversNames(other Host) bool {
	if other.Wildcard {
		return h.Wildcard && (h.Name == other.Name || h.matchesName(other.Name))
	}
	return h.matchesName(other.Name)
}

// Hosts is a list of entries.
type Hosts []Host

// ParseHosts reads a list of entries.
func ParseHosts(entries []string) (Hosts, error) {
	hosts := make(Hosts, len(entries))
	for i, entry := range entries {
		h, err := ParseHost(entry)
		if err != nil {
			return nil, fmt.Errorf("the host %q: %w", entry, err)
		}
		hosts[i] = h
	}
	return hosts, nil
}

// AllowsName reports whether a list of allowed hosts has a name, on some port.
func (hosts Hosts) AllowsName(name string) bool {
	return slices.ContainsFunc(hosts, func(h Host) bool { return h.matchesName(name) })
}

// Allows reports whether a list of allowed hosts has a name and port.
func (hosts Hosts) Allows(name string, port int) bool {
	return port != 0 && hosts.AllowsAll(Host{Name: name, Port: port})
}

// AllowsAll reports whether a list of allowed hosts has all that entry would allow.
func (hosts Hosts) AllowsAll(entry Host) bool {
	for _, port := range entry.Ports() {
		if !slices.ContainsFunc(hosts, func(h Host) bool { return h.coversNames(entry) && slices.Contains(h.Ports(), port) }) {
			return false
		}
	}
	return true
}

// Denies reports whether a list of denied hosts has a name and port. There, an entry
// with no port means every port. Port zero asks whether every port is denied.
func (hosts Hosts) Denies(name string, port int) bool {
	return slices.ContainsFunc(hosts, func(h Host) bool { return h.matchesName(name) && (h.Port == 0 || h.Port == port) })
}

// DeniesAll reports whether a list of denied hosts has all that entry would allow.
func (hosts Hosts) DeniesAll(entry Host) bool {
	for _, port := range entry.Ports() {
		if !slices.ContainsFunc(hosts, func(h Host) bool { return h.coversNames(entry) && (h.Port == 0 || h.Port == port) }) {
			return false
		}
	}
	return true
}

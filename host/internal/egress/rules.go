package egress

// This file decides. Its functions are pure.

import (
	"net/netip"
	"slices"

	"github.com/toolhost/toolhost/governance"
)

const localhost = "localhost"

var (
	// loopbacks are the addresses that localhost stands for.
	loopbacks = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback()}
	// thisNetwork has the unspecified address, and others that some systems treat like it.
	thisNetwork = netip.MustParsePrefix("0.0.0.0/8")
	// nat64 has an IPv4 address in its last four bytes, to which a gateway passes it on.
	nat64 = netip.MustParsePrefix("64:ff9b::/96")
)

type rules struct{ allowed, denied governance.Hosts }

// spellings returns the names under which a list may have a name or an address.
func spellings(name string) []string {
	if address, err := netip.ParseAddr(name); err == nil && slices.Contains(loopbacks, address) {
		return []string{name, localhost}
	}
	return []string{name}
}

func (r rules) allows(h governance.Host) bool {
	return slices.ContainsFunc(spellings(h.Name), func(name string) bool { return r.allowed.Allows(name, h.Port) })
}

func (r rules) denies(h governance.Host) bool {
	return slices.ContainsFunc(spellings(h.Name), func(name string) bool { return r.denied.Denies(name, h.Port) })
}

// check decides a connection to a name or an address, or with port zero, the lookup of a name.
func (r rules) check(h governance.Host) *problem {
	switch {
	case r.denies(h):
		return &problem{host: h, cause: denied}
	case r.allows(h), h.Port == 0 && r.allowed.AllowsName(h.Name):
		return nil
	}
	return &problem{host: h, cause: notListed}
}

// checkAddress decides whether an allowed target may be dialled at an address.
func (r rules) checkAddress(target governance.Host, address netip.Addr) *problem {
	address = address.Unmap().WithZone("")
	addresses := []netip.Addr{address}
	if nat64.Contains(address) {
		addresses = append(addresses, netip.AddrFrom4([4]byte(address.AsSlice()[12:])))
	}
	for _, a := range addresses {
		literal := governance.Host{Name: a.String(), Port: target.Port}
		if r.denies(literal) {
			return &problem{host: target, cause: denied}
		}
		if isLocal(a) && !r.allows(literal) {
			return &problem{host: target, cause: leadsToLocal, detail: entryFor(literal)}
		}
	}
	return nil
}

// isLocal reports whether an address is this machine's own, or means something only on its link.
func isLocal(a netip.Addr) bool {
	return a.IsLoopback() || a.IsUnspecified() || a.IsLinkLocalUnicast() || a.IsMulticast() || thisNetwork.Contains(a)
}

// checkServerName decides by the name that a TLS connection to an allowed target gives.
func (r rules) checkServerName(target governance.Host, serverName string) *problem {
	name := governance.FoldName(serverName)
	_, err := netip.ParseAddr(target.Name)
	isAddress := err == nil
	// TLS has no place for an address. A connection to one names nothing, or a host that is allowed too.
	if name == target.Name || (isAddress && (name == "" || r.check(governance.Host{Name: name, Port: target.Port}) == nil)) {
		return nil
	}
	return &problem{host: target, cause: wrongName, detail: serverName}
}

// entryFor returns the shortest entry of a list of hosts that allows h.
func entryFor(h governance.Host) string {
	h.Name = slices.Max(spellings(h.Name)) // "localhost" sorts after any address.
	if h.Name != localhost && (h.Port == 80 || h.Port == 443) {
		h.Port = 0
	}
	return h.String()
}

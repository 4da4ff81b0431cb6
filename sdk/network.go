package sdk

import (
	"net"
	"net/netip"
)

// Network is the host's side of a confined program's network. The host decides
// every name and connection, and a backend only brings them to it. It is safe
// for concurrent use, and no method waits for anything outside.
type Network interface {
	// Resolve answers a DNS query. It returns nil for one that gets no answer.
	Resolve(query []byte) []byte
	// Allows reports whether the host takes a connection to an address.
	Allows(to netip.AddrPort) bool
	// Refused reports that a connection has failed, since the host does not take it.
	Refused(to netip.AddrPort)
	// Unpublished reports that a program listens on a port which could not be published.
	Unpublished(port int)
	// Carry takes over conn. The program has its other end, and meant it for to.
	Carry(conn *net.TCPConn, to netip.AddrPort)
}

// hostNetwork is a plugin's line to its host's Network.
type hostNetwork interface {
	Network
	// flush waits until the host has all that was given to Carry.
	flush()
}

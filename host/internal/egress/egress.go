// Package egress is the host's side of a sandboxed program's network. It answers
// the program's DNS queries, decides and carries its connections, and keeps the
// account of both. docs/architecture.md has the whole path.
package egress

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/duplex"
	"github.com/toolhost/toolhost/internal/listening"
	"github.com/toolhost/toolhost/redaction/evidence"
)

const (
	// maxConnections bounds those that one call has open.
	maxConnections = 2048
	// drainTime is how long a host has to take what a program sent before it ended.
	drainTime = time.Second
)

// Call is the network of one call or job. It implements sdk.Network.
type Call struct {
	rules  rules
	dialer dialer
	// published are the ports on which the machine listens for this call.
	published []int
	// offline says that the policy lets no call ask for a host.
	offline bool

	ended context.Context
	end   context.CancelFunc
	// carrying counts the open connections, and sending those on which the program may still have data.
	carrying, sending sync.WaitGroup

	mu    sync.Mutex // guards the fields below
	open  int
	names names
	tally tally
	// news has a token if there may be a note that News has not told of.
	news chan struct{}
}

// New returns the network for a call. It costs next to nothing until it is used.
func New(access governance.Access, denyHosts []string, offline bool) (*Call, error) {
	allowed, err := governance.ParseHosts(access.Hosts)
	if err != nil {
		return nil, err
	}
	denied, err := governance.ParseHosts(denyHosts)
	if err != nil {
		return nil, err
	}
	c := &Call{rules: rules{allowed, denied}, published: access.Ports, offline: offline, news: make(chan struct{}, 1)}
	c.dialer = dialer{rules: c.rules, proxyFor: proxyFromEnvironment}
	c.ended, c.end = context.WithCancel(context.Background())
	return c, nil
}

// Allows implements sdk.Network.
func (c *Call) Allows(to netip.AddrPort) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, refusal := c.decide(to)
	return refusal == nil
}

// Refused implements sdk.Network.
func (c *Call) Refused(to netip.AddrPort) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, refusal := c.decide(to); refusal != nil {
		c.refuse(refusal)
	}
}

// Unpublished implements sdk.Network.
func (c *Call) Unpublished(port int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slices.Contains(c.published, port) {
		c.note(&problem{host: governance.Host{Port: port}, cause: unpublished})
	}
}

// Carry implements sdk.Network. It decides again, and so does not rely on the backend.
func (c *Call) Carry(inside *net.TCPConn, to netip.AddrPort) {
	c.mu.Lock()
	defer c.mu.Unlock()
	target, refusal := c.decide(to)
	if refusal != nil {
		c.refuse(refusal)
		duplex.Reset(inside)
		return
	}
	c.open++
	c.sending.Add(1)
	c.carrying.Go(func() { c.carry(inside, target) })
}

// decide returns what an address stands for. The caller holds mu.
func (c *Call) decide(to netip.AddrPort) (governance.Host, *problem) {
	target := governance.Host{Name: c.names.nameOf(to.Addr()), Port: int(to.Port())}
	refusal := c.rules.check(target)
	if refusal == nil && c.open >= maxConnections {
		refusal = &problem{host: target, cause: tooMany}
	}
	return target, refusal
}

// refuse counts a refusal. The caller holds mu.
func (c *Call) refuse(p *problem) {
	if p.cause == notListed && isInside(p.host.Name) {
		p.cause = notInside // It was not meant for outside, as far as anyone can tell.
	} else {
		c.tally.entry(p.host, false).Refused++
	}
	c.note(p)
}

func (c *Call) note(p *problem) {
	if c.tally.keep(*p) {
		select {
		case c.news <- struct{}{}:
		default:
		}
	}
}

// News gets a value when Notes may have more to say.
func (c *Call) News() <-chan struct{} { return c.news }

// Notes returns the notes so far.
func (c *Call) Notes() []string {
	c.mu.Lock()
	problems := c.tally.problems
	c.mu.Unlock()
	return notes(problems, c.published, c.offline, func() []int { return listening.Ports("self") })
}

// Close ends the call's connections, and returns its account. The backend must
// have stopped using c.
func (c *Call) Close() []evidence.Host {
	patience := time.AfterFunc(drainTime, c.end)
	c.sending.Wait()
	patience.Stop()
	c.end()
	c.carrying.Wait()
	return c.tally.hosts()
}

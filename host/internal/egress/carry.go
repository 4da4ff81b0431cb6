package egress

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/duplex"
)

// outcome is what became of one connection.
type outcome struct {
	sent, received int64
	// problem is nil if the connection was carried.
	problem *problem
}

func (c *Call) carry(inside *net.TCPConn, target governance.Host) {
	o := c.connect(inside, target)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open--
	if o.problem != nil && o.problem.cause != unreachable {
		c.refuse(o.problem)
		c.tally.entry(o.problem.host, false).ReceivedBytes += o.received
		return
	}
	entry := c.tally.entry(target, true)
	entry.Allowed++
	entry.SentBytes += o.sent
	entry.ReceivedBytes += o.received
	if o.problem != nil {
		c.note(o.problem)
	}
}

// connect dials at once, since in many protocols the server speaks first.
func (c *Call) connect(inside *net.TCPConn, target governance.Host) (o outcome) {
	outside, err := c.dialer.dial(c.ended, target)
	if err != nil {
		c.sending.Done()
		duplex.Reset(inside)
		return outcome{problem: dialProblem(target, err)}
	}
	closeBoth := func() {
		_ = inside.Close()
		_ = outside.Close()
	}
	defer closeBoth()
	defer context.AfterFunc(c.ended, closeBoth)()

	var receiving sync.WaitGroup
	receiving.Go(func() { o.received = duplex.Copy(inside, outside) })
	o.sent, o.problem = c.send(outside, inside, target)
	c.sending.Done()
	receiving.Wait()
	return o
}

// send passes on what the program sends. If that is TLS, no byte leaves before its name is checked.
func (c *Call) send(outside duplex.Conn, inside *net.TCPConn, target governance.Host) (int64, *problem) {
	opening, err := readOpening(inside, target.Port)
	var refusal *problem
	switch {
	case errors.Is(err, errBadHello):
		refusal = &problem{host: target, cause: badHello}
	case err != nil:
		duplex.Reset(outside)
		return 0, nil
	case opening.isTLS:
		refusal = c.rules.checkServerName(target, opening.serverName)
	}
	if refusal != nil {
		_, _ = inside.Write(accessDenied)
		_ = inside.Close()
		duplex.Reset(outside)
		return 0, refusal
	}
	return duplex.Copy(outside, io.MultiReader(bytes.NewReader(opening.data), inside)), nil
}

func dialProblem(target governance.Host, err error) *problem {
	if refusal, ok := errors.AsType[*problem](err); ok {
		return refusal
	}
	// The rest of these errors names addresses outside, which the program has no use for.
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		err = errors.New("looking up its name failed: " + lookup.Err)
	} else if failure, ok := errors.AsType[*net.OpError](err); ok && !errors.Is(err, errProxy) {
		err = failure.Err
	}
	return &problem{host: target, cause: unreachable, detail: err.Error()}
}

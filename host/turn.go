package host

import (
	"context"
	"encoding/json"
	"sync/atomic"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Turn is one turn of a conversation. Once it has been handed a program's or a
// tool's output, which anyone may have written, its calls are untrusted. It is
// safe for concurrent use.
type Turn struct {
	session *Session
	trusted atomic.Bool
}

// NewTurn begins a turn. Only the embedding program can say what drives it.
func (s *Session) NewTurn(provenance governance.Provenance) *Turn {
	turn := &Turn{session: s}
	turn.trusted.Store(provenance == governance.Trusted)
	return turn
}

// Provenance returns what the turn's next call counts as.
func (t *Turn) Provenance() governance.Provenance {
	if t.trusted.Load() {
		return governance.Trusted
	}
	return governance.Untrusted
}

// Taint makes the rest of the turn untrusted. Call it when the model reads
// untrusted content that does not come through the host, such as a web page.
func (t *Turn) Taint() { t.trusted.Store(false) }

// Run is Session.Run with the turn's provenance.
func (t *Turn) Run(ctx context.Context, r Request) evidence.Envelope {
	defer t.Taint()
	r.Provenance = t.Provenance()
	return t.session.Run(ctx, r)
}

// Call is Serve for a call that has only a name and arguments.
func (t *Turn) Call(ctx context.Context, name string, arguments json.RawMessage) Result {
	return t.Serve(ctx, Call{Name: name, Arguments: arguments})
}

// Serve is Session.Call with the turn's provenance.
func (t *Turn) Serve(ctx context.Context, call Call) Result {
	call.Provenance = t.Provenance()
	result := t.session.Call(ctx, call)
	if !result.trusted {
		t.Taint()
	}
	return result
}

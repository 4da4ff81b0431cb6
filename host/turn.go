package host

import (
	"context"
	"encoding/json"
	"sync/atomic"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Turn is one turn of a conversation. Once it has been handed process evidence,
// which anyone may have written, its calls are untrusted. It is safe for
// concurrent use.
type Turn struct {
	host    *Host
	trusted atomic.Bool
}

// NewTurn begins a turn. Only the embedding program can say what drives it.
func (h *Host) NewTurn(provenance governance.Provenance) *Turn {
	turn := &Turn{host: h}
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

// Run is Host.Run with the turn's provenance.
func (t *Turn) Run(ctx context.Context, r Request) evidence.Envelope {
	defer t.Taint()
	r.Provenance = t.Provenance()
	return t.host.Run(ctx, r)
}

// Call is Host.Call with the turn's provenance.
func (t *Turn) Call(ctx context.Context, name string, arguments json.RawMessage) Result {
	result := t.host.Call(ctx, Call{Name: name, Arguments: arguments, Provenance: t.Provenance()})
	if result.tainted {
		t.Taint()
	}
	return result
}

package execute

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

const (
	// A reader's progress is seen between writes of at most this size.
	relayChunkBytes = 32 << 10
	// relayGrace is how long a reader has for a write once a call is interrupted.
	relayGrace = time.Second
)

var errUnread = errors.New("the program ended, but its live output was not read in time")

// relay writes live output from a goroutine of its own, so that a slow reader
// holds up neither the program nor its deadline. The streams' limits bound its queue.
type relay struct {
	// cancel stops the program if a write fails.
	cancel context.CancelCauseFunc
	// wrote gets a signal after a write.
	wrote chan struct{}

	mu    sync.Mutex // guards the fields below
	queue []write    // a goroutine works on it for as long as it is not empty
	lost  error
}

type write struct {
	to   io.Writer
	text []byte
}

func newRelay(cancel context.CancelCauseFunc) *relay {
	return &relay{cancel: cancel, wrote: make(chan struct{}, 1)}
}

func (r *relay) send(to io.Writer, text []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.lost != nil || len(text) == 0 {
		return
	}
	if len(r.queue) == 0 {
		go r.work()
	}
	for chunk := range slices.Chunk(bytes.Clone(text), relayChunkBytes) {
		r.queue = append(r.queue, write{to, chunk})
	}
}

func (r *relay) work() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for len(r.queue) > 0 && r.lost == nil {
		next := r.queue[0]
		r.mu.Unlock()
		_, err := next.to.Write(next.text)
		r.mu.Lock()
		r.queue = r.queue[1:]
		if err != nil {
			r.lost = fmt.Errorf("its live output could not be written: %w", err)
			r.cancel(r.lost)
		}
		select {
		case r.wrote <- struct{}{}:
		default:
		}
	}
}

// flush waits for the queue to be written, and says why output was lost, if any
// was. It gives up on a write that takes longer than patience, or relayGrace
// once ctx is done.
func (r *relay) flush(ctx context.Context, patience time.Duration) error {
	for done := ctx.Done(); ; {
		r.mu.Lock()
		empty, lost := len(r.queue) == 0, r.lost
		r.mu.Unlock()
		if empty || lost != nil {
			return lost
		}
		select {
		case <-r.wrote:
		case <-done:
			done, patience = nil, relayGrace
		case <-time.After(patience):
			r.mu.Lock()
			r.lost = cmp.Or(context.Cause(ctx), errUnread)
			r.mu.Unlock()
		}
	}
}

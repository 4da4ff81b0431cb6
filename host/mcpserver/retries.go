package mcpserver

// Some clients give up on a call without cancelling it, and then make it again.
// This file answers the second request from the first one's run.

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/redaction/evidence"
)

const (
	// DefaultPatience is how long most clients wait for a call.
	DefaultPatience = time.Minute
	// retryGap is the least time between a call and its retry. Equal calls that
	// come closer together were sent side by side, and all run.
	retryGap = time.Second
	// lateResultLife is how long a result that came too late waits for a retry.
	lateResultLife = 10 * time.Minute
)

// retries has the calls in progress, and those that ended too late for their client.
type retries struct {
	patience time.Duration

	mu       sync.Mutex // guards attempts, and the changing fields of each
	attempts []*attempt
}

// attempt is one run of a call.
type attempt struct {
	call   [sha256.Size]byte
	began  time.Time
	cancel context.CancelFunc
	// asked is when the latest request for it came. That request alone can cancel it,
	// until detach is called.
	asked  time.Time
	detach func() bool
	// ended and response are set before done is closed.
	ended    time.Time
	response response
	done     chan struct{}
}

// serve calls run, unless the request repeats an earlier one whose result may not have been seen.
func (r *retries) serve(ctx context.Context, call [sha256.Size]byte, mayBeRetry bool, run func(context.Context) response) response {
	if mayBeRetry {
		if earlier := r.claim(ctx, call); earlier != nil {
			<-earlier.done
			return earlier.repeated()
		}
	}
	own, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	if ctx.Err() != nil {
		cancel() // AfterFunc would get to it only after a program might have started.
	}
	now := time.Now()
	a := &attempt{call: call, began: now, cancel: cancel, asked: now, detach: context.AfterFunc(ctx, cancel), done: make(chan struct{})}
	r.mu.Lock()
	r.attempts = append(r.attempts, a)
	r.mu.Unlock()
	defer r.finish(own, a)
	a.response = response{Result: host.Result{Text: "internal error; see the server's log", IsError: true}} // It stands after a panic.
	a.response = run(own)
	return a.response
}

// claim returns the attempt that a request is the retry of, if any, and hands it over to that request.
func (r *retries) claim(ctx context.Context, call [sha256.Size]byte) *attempt {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.attempts = slices.DeleteFunc(r.attempts, func(a *attempt) bool { return !a.ended.IsZero() && time.Since(a.ended) > lateResultLife })
	for _, a := range r.attempts {
		if a.call != call {
			continue
		}
		if !a.ended.IsZero() {
			r.forget(a)
			return a
		}
		// One that has been cancelled is past saving.
		if time.Since(a.asked) >= retryGap && a.detach() {
			a.asked, a.detach = time.Now(), context.AfterFunc(ctx, a.cancel)
			return a
		}
	}
	return nil
}

// finish keeps an attempt only if it ran, and its client may have stopped waiting.
func (r *retries) finish(ctx context.Context, a *attempt) {
	r.mu.Lock()
	defer r.mu.Unlock()
	a.detach()
	a.ended = time.Now()
	close(a.done)
	result := a.response.Evidence
	ran := result != nil && (!a.response.IsError || result.TerminationReason == evidence.TimedOut)
	if !ran || ctx.Err() != nil || a.ended.Sub(a.asked) < r.patience {
		r.forget(a)
	}
}

func (r *retries) forget(a *attempt) {
	r.attempts = slices.DeleteFunc(r.attempts, func(other *attempt) bool { return other == a })
}

// repeated returns the attempt's response with a note that it is not from a new run.
func (a *attempt) repeated() response {
	again := a.response
	if again.Evidence == nil {
		return again
	}
	result := *again.Evidence
	note := fmt.Sprintf("This is the result of the same call from %s ago, which your client may have given up on. It was not run twice; to run it anew, call once more.",
		time.Since(a.began).Round(time.Second))
	result.Notes = slices.Concat([]string{note}, result.Notes)
	again.Evidence, again.JSON = &result, evidence.Marshal(result)
	return again
}

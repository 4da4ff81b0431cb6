package changes

// While programs run, a patrol takes back their changes to guarded files.

import (
	"context"
	"time"
)

const (
	// patrolDelay is how long a call runs before the patrol starts. Most have ended by then.
	patrolDelay = 50 * time.Millisecond
	// After each look the patrol rests for restShare times as long, within bounds.
	restShare = 10
	minRest   = 20 * time.Millisecond
	maxRest   = time.Second
)

type patrol struct {
	// timer is set from when the patrol is due until it ends.
	timer *time.Timer
	// wake gets a signal when a guarded file may have changed, or the last call has ended.
	wake chan struct{}
}

func (p *patrol) signal() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// startPatrol and stopPatrol need the turn.
func (r *Recorder) startPatrol() {
	if r.setup.Guarded && r.patrol.timer == nil {
		// In a large project, a look would only hold a short call's end up.
		delay := patrolDelay
		if r.watcher == nil {
			delay = min(max(delay, 2*r.sweepTime), maxRest)
		}
		r.patrol.timer = time.AfterFunc(delay, r.runPatrol)
	}
}

func (r *Recorder) stopPatrol() {
	switch {
	case r.patrol.timer == nil || len(r.calls) > 0:
	case r.patrol.timer.Stop():
		r.patrol.timer = nil
	default:
		r.patrol.signal()
	}
}

func (r *Recorder) runPatrol() {
	for {
		rest, idle := r.patrolOnce()
		if rest == 0 {
			return
		}
		time.Sleep(rest)
		if idle {
			<-r.patrol.wake
		}
	}
}

// patrolOnce returns the rest before the next look, which is 0 if no program runs any
// more, and whether that look can wait for an event.
func (r *Recorder) patrolOnce() (rest time.Duration, idle bool) {
	r.turn <- struct{}{}
	defer func() { <-r.turn }()
	if len(r.calls) == 0 || !r.used() {
		r.patrol.timer = nil
		return 0, false
	}
	ctx, began, longest := context.Background(), time.Now(), maxRest
	// After an error, the patrol looks again. The end of the call reports it.
	_ = r.locked(ctx, func() error {
		r.startWatcher()
		err := r.checkpoint(ctx, look{guardedOnly: true})
		idle = err == nil && len(r.suspects) == 0 && r.watcher.working()
		for id, c := range r.calls {
			op := r.journal.Running[id]
			if op == nil || !op.triedLately() {
				continue
			}
			// Long rests, as on a busy machine, would hide how often it tries.
			longest = minRest
			if op.keepsTrying() {
				c.interrupt(errKeepsTrying)
			}
		}
		r.watcher.setNames(r.journal.names)
		return err
	})
	return min(max(restShare*time.Since(began), minRest), longest), idle
}

// startWatcher needs the turn.
func (r *Recorder) startWatcher() {
	if r.watcher == nil {
		r.watcher = newWatcher(r.patrol.signal)
		r.owed.Deep, r.owed.Unwatched = true, true
	}
}

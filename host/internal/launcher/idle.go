package launcher

import (
	"slices"
	"sync"
	"time"
)

const (
	// spareLifetime is how long a process is kept for the next burst of calls.
	spareLifetime = 20 * time.Second
	// lastLifetime is how long the last one is kept, for the next single call.
	lastLifetime = 10 * time.Minute
)

// idleList keeps processes between calls, and ends those that wait too long. The
// zero value is ready, and safe for concurrent use.
type idleList[P interface{ close() }] struct {
	mu      sync.Mutex   // guards all below
	waiting []waiting[P] // longest first
	timer   *time.Timer
	closed  bool
	// ending counts the processes that have left the list and not yet ended.
	ending sync.WaitGroup
}

type waiting[P any] struct {
	process P
	since   time.Time
}

// take removes the process that was used last, so that the others grow old.
func (l *idleList[P]) take() (process P, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.waiting) == 0 {
		return process, false
	}
	last := len(l.waiting) - 1
	process = l.waiting[last].process
	l.waiting = slices.Delete(l.waiting, last, last+1)
	return process, true
}

// put keeps a process, unless the list is closed.
func (l *idleList[P]) put(process P) (kept bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return false
	}
	l.waiting = append(l.waiting, waiting[P]{process, time.Now()})
	if l.timer == nil {
		l.timer = time.AfterFunc(l.untilNextEnd(), l.endOld)
	} else {
		l.timer.Reset(l.untilNextEnd())
	}
	return true
}

// untilNextEnd needs the lock, and a list that is not empty.
func (l *idleList[P]) untilNextEnd() time.Duration {
	lifetime := spareLifetime
	if len(l.waiting) == 1 {
		lifetime = lastLifetime
	}
	return lifetime - time.Since(l.waiting[0].since)
}

func (l *idleList[P]) endOld() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.waiting) > 0 && l.untilNextEnd() <= 0 {
		l.ending.Go(l.waiting[0].process.close)
		l.waiting = slices.Delete(l.waiting, 0, 1)
	}
	if len(l.waiting) > 0 {
		l.timer.Reset(l.untilNextEnd())
	}
}

// close ends every process in the list, and waits for that.
func (l *idleList[P]) close() {
	l.mu.Lock()
	for _, w := range l.waiting {
		l.ending.Go(w.process.close)
	}
	if l.timer != nil {
		l.timer.Stop()
	}
	l.waiting, l.closed = nil, true
	l.mu.Unlock()
	l.ending.Wait()
}

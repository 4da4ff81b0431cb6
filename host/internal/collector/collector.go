// Package collector sends copies of the audit log to OpenTelemetry collectors.
//
// The log itself is the queue. A file beside it says how far each collector has got,
// and moves on only when the collector has taken a batch. So nothing is lost, no
// call waits, and after a crash a batch may arrive twice. A batch that is rejected is
// halved, down to the one record at fault, and a stand-in is sent for that.
package collector

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/filelock"
	"github.com/toolhost/toolhost/internal/statefile"
)

const (
	formatVersion = 1
	// interval is how often an open host looks for new records.
	interval = time.Second
	// rest is how long a collector that has failed is left alone.
	rest = 15 * time.Second
	// lastWords is how long a closing host goes on sending.
	lastWords = time.Second
)

// progress is how far a collector has got.
type progress struct {
	Sent audit.Position `json:"sent"`
	// Failed is when the last attempt failed, if it did.
	Failed time.Time `json:"failed,omitzero"`
}

// Senders keep the collectors of one policy up to date.
type Senders struct {
	closing chan struct{}
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Start returns nil if the policy has no collector.
func Start(policy *config.Policy, logger hclog.Logger) *Senders {
	collectors := policy.Collectors()
	if len(collectors) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	s := &Senders{closing: make(chan struct{}), cancel: cancel}
	for _, to := range collectors {
		s.running.Go(func() { s.follow(ctx, newSender(policy.StateDir, to, logger)) })
	}
	return s
}

func (s *Senders) follow(ctx context.Context, to sender) {
	for warned, closing := false, false; !closing; {
		select {
		case <-s.closing:
			closing = true
		case <-time.After(interval):
		}
		_, err := to.catchUp(ctx, rest)
		if err != nil && !warned && !errors.Is(err, filelock.ErrHeld) {
			to.logger.Warn("audit records wait in the log until the collector takes them", "error", err)
			warned = true
		}
	}
}

// Close sends what is left, for a short while. s may be nil.
func (s *Senders) Close() {
	if s == nil {
		return
	}
	defer s.cancel()
	defer time.AfterFunc(lastWords, s.cancel).Stop()
	close(s.closing)
	s.running.Wait()
}

// Send gives the policy's collectors all that they lack, and counts those records.
func Send(ctx context.Context, policy *config.Policy, logger hclog.Logger) (sent int, failures error) {
	for _, to := range policy.Collectors() {
		n, err := newSender(policy.StateDir, to, logger).catchUp(ctx, 0)
		sent, failures = sent+n, errors.Join(failures, err)
	}
	return sent, failures
}

type sender struct {
	to     config.Collector
	log    *audit.Log
	logger hclog.Logger
	// path lies in the log's folder, so that a new log is sent from its beginning.
	path string
}

func newSender(stateDir string, to config.Collector, logger hclog.Logger) sender {
	digest := sha256.Sum256([]byte(to.URL))
	return sender{to, audit.NewLog(stateDir), logger, filepath.Join(stateDir, "audit", fmt.Sprintf("sent-%x", digest[:8]))}
}

// catchUp sends what the collector lacks, unless it has failed within patience.
func (s sender) catchUp(ctx context.Context, patience time.Duration) (sent int, err error) {
	lock, err := s.lock(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil // Nothing has been recorded yet.
	} else if err != nil {
		return 0, err
	}
	defer lock.Release()
	at, _ := statefile.Read[progress](s.path+".json", formatVersion) // Without it, all is sent again.
	if time.Since(at.Failed).Abs() < patience {
		return 0, nil
	}
	room, warned := batchRecords, false
	for {
		records := batch{room: room}
		next, err := s.log.Select(audit.Query{After: at.Sent}, records.add)
		if err != nil || len(records.logs) == 0 {
			return sent, err
		}
		err = post(ctx, s.to, records.logs...)
		if isRejection(err) && len(records.logs) > 1 {
			room = len(records.logs) / 2
			continue
		}
		if rejected := err; isRejection(rejected) {
			err = s.postStandIn(ctx, records.last)
			if err == nil && !warned {
				s.logger.Warn("the collector rejected an audit record, and has only a part of it", "sequence", records.last.Sequence, "error", rejected)
				warned = true
			}
		}
		if err != nil {
			at.Failed = time.Now().UTC()
			return sent, errors.Join(err, statefile.Write(s.path+".json", formatVersion, at))
		}
		at, sent = progress{Sent: next}, sent+len(records.logs)
		room = min(2*room, batchRecords)
		if err := statefile.Write(s.path+".json", formatVersion, at); err != nil {
			return sent, err
		}
	}
}

// postStandIn sends as much of a rejected record as the collector takes. One that takes
// nothing is itself at fault, and the record waits.
func (s sender) postStandIn(ctx context.Context, record audit.Record) error {
	err := post(ctx, s.to, shortened(record))
	if isRejection(err) {
		return post(ctx, s.to, omitted(record))
	}
	return err
}

// lock waits for another host that is sending, until ctx ends.
func (s sender) lock(ctx context.Context) (filelock.Lock, error) {
	for {
		lock, err := filelock.Try(s.path+".lock", os.O_CREATE)
		if !errors.Is(err, filelock.ErrHeld) {
			return lock, err
		}
		select {
		case <-ctx.Done():
			return lock, err
		case <-time.After(10 * time.Millisecond):
		}
	}
}

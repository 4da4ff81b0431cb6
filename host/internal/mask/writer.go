package mask

import (
	"cmp"
	"io"
	"time"

	"github.com/toolhost/toolhost/redaction"
)

// A stream may spend checkAllowance, and one checkShare of its life, on checking
// the .env files. That keeps a flood of output fast.
const (
	checkAllowance = 5 * time.Millisecond
	checkShare     = 20
)

// Writer filters one stream. A program may write a .env file and then print from
// it, so the Writer checks the files again as output comes. It is not safe for
// concurrent use.
type Writer struct {
	filter *Filter
	hints  []string
	// first knows the secrets that there were at the start. It lasts for the whole
	// stream, since it may be in the middle of one.
	first *redaction.Writer
	later *laterStage

	opened   time.Time
	checking time.Duration
}

// laterStage masks the secrets that appeared after a stream began, if any did.
type laterStage struct {
	to         io.Writer
	version    int
	writer     *redaction.Writer
	redactions int
}

// NewWriter returns a Writer that passes filtered text on. The hints are as for Refresh.
func (f *Filter) NewWriter(to io.Writer, hints []string) *Writer {
	now := f.current.Load()
	later := &laterStage{to: to, version: now.version}
	return &Writer{filter: f, hints: hints, first: now.redactor.NewWriter(later), later: later, opened: time.Now()}
}

func (w *Writer) Write(raw []byte) (int, error) {
	begin := time.Now()
	if w.checking < checkAllowance+begin.Sub(w.opened)/checkShare {
		w.filter.Refresh(w.hints...)
		w.checking += time.Since(begin)
	}
	if err := w.later.use(w.filter.current.Load()); err != nil {
		return 0, err
	}
	return w.first.Write(raw)
}

// Close writes what was held back. It does not close the destination.
func (w *Writer) Close() error {
	err := w.first.Close()
	return cmp.Or(err, w.later.flush())
}

// Counts reports the changes that were made, once the Writer is closed.
func (w *Writer) Counts() redaction.Counts {
	counts := w.first.Counts()
	counts.Redactions += w.later.redactions
	return counts
}

func (s *laterStage) Write(text []byte) (int, error) {
	if s.writer == nil {
		return s.to.Write(text)
	}
	return s.writer.Write(text)
}

func (s *laterStage) use(now *generation) error {
	if now.version == s.version {
		return nil
	}
	err := s.flush()
	s.version, s.writer = now.version, now.redactor.NewWriter(s.to)
	return err
}

func (s *laterStage) flush() error {
	if s.writer == nil {
		return nil
	}
	err := s.writer.Close()
	s.redactions += s.writer.Counts().Redactions
	s.writer = nil
	return err
}

package execute

import (
	"io"
	"unicode/utf8"

	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/host/internal/screen"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// stream takes one of a program's raw streams. Nothing gets past it unfiltered,
// and nothing is cut before it has been filtered.
type stream struct {
	written int64
	filter  *mask.Writer
	capture *evidence.Capture
	live    *liveStream
	screen  *screen.Screen
}

func newStream(op Operation, settings Stream, stored io.Writer, relay *relay) *stream {
	s := &stream{capture: evidence.NewCapture(settings.Limit), screen: settings.Screen}
	destinations := []io.Writer{s.capture, stored}
	if settings.Live != nil {
		s.live = &liveStream{relay: relay, to: settings.Live, limit: settings.Limit}
		destinations = append(destinations, s.live)
	}
	if s.screen != nil {
		destinations = append(destinations, s.screen.Filtered())
	}
	s.filter = op.Filter.NewWriter(io.MultiWriter(destinations...), op.Hints)
	return s
}

func (s *stream) Write(raw []byte) (int, error) {
	s.written += int64(len(raw))
	n, err := s.filter.Write(raw)
	if s.screen != nil {
		s.screen.Draw(raw)
	}
	return n, err
}

// close ends the stream, and adds its counts to result's.
func (s *stream) close(result *evidence.Envelope) (text string, cut, binary bool) {
	_ = s.filter.Close()
	counts := s.filter.Counts()
	result.Redactions += counts.Redactions
	result.Neutralized += counts.Neutralized
	text, cut = s.capture.Text()
	if s.live == nil {
		result.Neutralized += s.capture.Collapsed()
	} else if s.live.close() {
		cut = true
	}
	return text, cut, counts.Binary
}

// liveStream passes on the first half of its limit at once. The rest has to
// wait for the end, since only then is it known what the tail is.
type liveStream struct {
	relay *relay
	to    io.Writer
	limit int
	sent  int
	rest  *evidence.Capture
}

func (l *liveStream) Write(text []byte) (int, error) {
	n := 0
	if l.rest == nil {
		n = min(len(text), l.limit/2-l.sent)
		for n > 0 && n < len(text) && !utf8.RuneStart(text[n]) {
			n--
		}
		l.relay.send(l.to, text[:n])
		l.sent += n
		if n == len(text) {
			return n, nil
		}
		l.rest = evidence.NewLiveCapture(l.limit - l.sent)
	}
	_, _ = l.rest.Write(text[n:])
	return len(text), nil
}

func (l *liveStream) close() (cut bool) {
	if l.rest == nil {
		return false
	}
	text, cut := l.rest.Text()
	l.relay.send(l.to, []byte(text))
	return cut
}

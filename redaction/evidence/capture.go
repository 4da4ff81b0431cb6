package evidence

import (
	"bytes"
	"strings"
)

// Capture collects a stream for a result. It takes the output of a
// [redaction.Writer], collapses each progress line to its last frame, and keeps
// the head and the tail. It is not safe for concurrent use.
type Capture struct {
	limit      int
	everyFrame bool
	collapsed  int
	head       []byte // the first limit bytes
	ring       []byte // the latest limit bytes after those, by offset modulo limit

	// Offsets in the collapsed stream.
	size      int64
	lineStart int64
	ringStart int64 // nothing before it is left in ring

	returns  int64 // carriage returns at the end; text after them starts a new frame
	progress bool  // the current line has lost a frame
}

// NewCapture returns a Capture whose text is at most limit bytes.
func NewCapture(limit int) *Capture {
	limit = max(limit, 0)
	return &Capture{limit: limit, ringStart: int64(limit)}
}

// NewLiveCapture is NewCapture for live output, which keeps every frame.
func NewLiveCapture(limit int) *Capture {
	c := NewCapture(limit)
	c.everyFrame = true
	return c
}

// Collapsed counts the lines that have lost a frame.
func (c *Capture) Collapsed() int { return c.collapsed }

// Write never fails.
func (c *Capture) Write(p []byte) (int, error) {
	if c.everyFrame {
		c.keep(p)
		return len(p), nil
	}
	for rest := p; len(rest) > 0; {
		if c.returns > 0 && rest[0] != '\r' && rest[0] != '\n' {
			c.dropLine()
		}
		n := frameLength(rest)
		if i := bytes.LastIndexByte(rest[:n], '\n'); i >= 0 {
			c.lineStart, c.progress = c.size+int64(i+1), false
		}
		c.keep(rest[:n])
		text := len(bytes.TrimRight(rest[:n], "\r"))
		if text > 0 {
			c.returns = 0
		}
		c.returns += int64(n - text)
		rest = rest[n:]
	}
	return len(p), nil
}

// frameLength measures p up to the first carriage return that is not part of CRLF.
func frameLength(p []byte) int {
	for n := 0; ; {
		i := bytes.IndexByte(p[n:], '\r')
		if i < 0 {
			return len(p)
		}
		if n += i + 1; n == len(p) || p[n] != '\n' && p[n] != '\r' {
			return n
		}
	}
}

func (c *Capture) dropLine() {
	if !c.progress {
		c.collapsed++
	}
	c.size, c.progress = c.lineStart, true
	c.head = c.head[:min(int64(len(c.head)), c.size)]
	c.ringStart = max(int64(c.limit), min(c.ringStart, c.size))
}

func (c *Capture) keep(p []byte) {
	n := min(len(p), c.limit-len(c.head))
	c.head = append(c.head, p[:n]...)
	c.size += int64(len(p))
	c.ringStart = max(c.ringStart, c.size-int64(c.limit))
	for p = p[max(n, len(p)-c.limit):]; len(p) > 0; p = p[n:] {
		at := int((c.size - int64(len(p))) % int64(c.limit))
		n = min(len(p), c.limit-at)
		if missing := at + n - len(c.ring); missing > 0 {
			c.ring = append(c.ring, make([]byte, missing)...)
		}
		copy(c.ring[at:], p[:n])
	}
}

// Text returns what was written so far. If that exceeds the limit, a marker
// stands for the middle and says how many bytes are missing.
func (c *Capture) Text() (text string, truncated bool) {
	size := c.size
	if c.progress {
		size -= c.returns
	}
	if size <= int64(c.limit) {
		return string(c.head[:size]), false
	}
	if c.limit == 0 {
		return "", true
	}
	var tail strings.Builder
	tail.Grow(c.limit)
	if c.ringStart == int64(c.limit) {
		tail.Write(c.head[size-c.ringStart:])
	}
	for offset := c.ringStart; offset < size; {
		at := int(offset % int64(c.limit))
		n, _ := tail.Write(c.ring[at : at+int(min(size-offset, int64(c.limit-at)))])
		offset += int64(n)
	}
	head := strings.ToValidUTF8(string(c.head), "") // it may end inside a character
	return excerpt{head, tail.String(), size}.cut(c.limit, ""), true
}

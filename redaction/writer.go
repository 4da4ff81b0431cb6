package redaction

import (
	"errors"
	"io"
)

// blockBytes is how much input is filtered at a time.
const blockBytes = 64 << 10

// Writer filters a stream. Its output does not depend on how the input is
// divided into writes, and it holds back only what may yet have to be changed.
// It is not safe for concurrent use.
type Writer struct {
	redactor *Redactor
	dst      io.Writer
	scanner  *scanner // nil before the first write and after Close
	counts   Counts
	closed   bool
	err      error
}

// NewWriter returns a Writer that passes filtered text to w. Every frame of a
// progress line passes.
func (r *Redactor) NewWriter(w io.Writer) *Writer {
	return &Writer{redactor: r, dst: w}
}

// Write filters p. After an error from the destination, every call fails.
func (w *Writer) Write(p []byte) (int, error) {
	if w.closed {
		return 0, errors.New("write to a closed redaction.Writer")
	}
	written := 0
	for w.err == nil && written < len(p) {
		if w.scanner == nil {
			w.scanner = w.redactor.scanner()
		}
		block := p[written:min(len(p), written+blockBytes)]
		w.scanner.raw = append(w.scanner.raw, block...)
		if w.pass(false); w.err == nil {
			written += len(block)
		}
	}
	return written, w.err
}

// Close writes what was held back. It does not close the destination.
func (w *Writer) Close() error {
	if w.scanner != nil {
		if w.err == nil {
			w.pass(true)
		}
		w.scanner.release()
		w.scanner = nil
	}
	w.closed = true
	return w.err
}

// Counts reports the changes made so far.
func (w *Writer) Counts() Counts { return w.counts }

func (w *Writer) pass(final bool) {
	out := w.scanner.filter(final)
	w.counts = w.scanner.counts
	if len(out) > 0 {
		_, w.err = w.dst.Write(out)
	}
}

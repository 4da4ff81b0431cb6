package store

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/toolhost/toolhost/host/internal/statefile"
)

// Stream is Stdout or Stderr.
type Stream int

// The streams.
const (
	Stdout Stream = iota
	Stderr
)

func (s Stream) String() string { return [...]string{"stdout", "stderr"}[s] }

// heldBytes is how much of a call's output stays in memory. Most calls print
// less, and then their result alone is stored.
const heldBytes = 64 << 10

// piecesPerBudget sets how much goes at once when the oldest output is dropped.
const piecesPerBudget = 8

// Output stores the newest of what one operation prints. Writing never fails:
// what the disk will not take counts as dropped. It is not safe for concurrent use.
type Output struct {
	store   Store
	id      string
	paged   bool
	owner   *Ownership
	streams [2]pieces
	charged int64 // blocks
}

// pieces is the stored part of a stream: from offsets[0] up to size.
type pieces struct {
	held    []byte
	offsets []int64
	size    int64
	last    *os.File
}

func (p *pieces) kept() int64 {
	if len(p.offsets) == 0 {
		return 0
	}
	return p.size - p.offsets[0]
}

// CallOutput returns the Output of a call, which nobody reads before its end.
func (s Store) CallOutput(id string) *Output { return &Output{store: s, id: id} }

// JobOutput returns an Output that others can read as it is written. The caller
// must own the operation.
func (s Store) JobOutput(id string) *Output { return &Output{store: s, id: id, paged: true} }

// Writer returns the writer for one stream, which must get only sanitized text.
func (o *Output) Writer(stream Stream) io.Writer { return streamWriter{o, stream} }

type streamWriter struct {
	output *Output
	stream Stream
}

func (w streamWriter) Write(text []byte) (int, error) {
	o, p := w.output, &w.output.streams[w.stream]
	if !o.paged && len(p.held)+len(text) <= heldBytes {
		p.held = append(p.held, text...)
	} else {
		o.page()
		o.write(w.stream, text)
	}
	return len(text), nil
}

// page moves to the disk what was held in memory.
func (o *Output) page() {
	if o.paged {
		return
	}
	o.paged = true
	if owner, err := o.store.Own(o.id); err == nil {
		o.owner = &owner
	}
	for stream := range o.streams {
		o.write(Stream(stream), o.streams[stream].held)
		o.streams[stream].held = nil
	}
}

func (o *Output) write(stream Stream, text []byte) {
	p, budget := &o.streams[stream], o.store.outputBudget()
	pieceBytes := max(budget/piecesPerBudget, 1)
	if excess := int64(len(text)) - budget; excess > 0 {
		o.skip(stream, excess)
		text = text[excess:]
	}
	for len(text) > 0 {
		room := pieceBytes
		if p.last != nil {
			room -= p.size - p.offsets[len(p.offsets)-1]
		}
		n := min(int64(len(text)), room)
		o.makeRoom(budget - n)
		if err := o.append(stream, text[:n]); err != nil {
			o.skip(stream, int64(len(text)))
			return
		}
		if text = text[n:]; n == room {
			p.close()
			o.charge()
		}
	}
}

func (o *Output) append(stream Stream, text []byte) (err error) {
	p := &o.streams[stream]
	if p.last == nil {
		if p.last, err = statefile.Create(o.path(stream, p.size), os.O_TRUNC); err != nil {
			return err
		}
		p.offsets = append(p.offsets, p.size)
	}
	if _, err = p.last.Write(text); err == nil {
		p.size += int64(len(text))
	}
	return err
}

// makeRoom drops the oldest pieces of the longer stream until at most limit
// bytes are kept, so that a flood on one stream leaves the other alone.
func (o *Output) makeRoom(limit int64) {
	for {
		stdout, stderr := o.streams[Stdout].kept(), o.streams[Stderr].kept()
		switch {
		case stdout+stderr <= limit:
			return
		case stdout >= stderr:
			o.dropOldest(Stdout)
		default:
			o.dropOldest(Stderr)
		}
	}
}

// skip drops all of a stream and its next n bytes: what is kept has no gaps.
func (o *Output) skip(stream Stream, n int64) {
	for len(o.streams[stream].offsets) > 0 {
		o.dropOldest(stream)
	}
	o.streams[stream].size += n
}

func (o *Output) dropOldest(stream Stream) {
	p := &o.streams[stream]
	if len(p.offsets) == 1 {
		p.close()
	}
	_ = os.Remove(o.path(stream, p.offsets[0]))
	p.offsets = p.offsets[1:]
}

func (p *pieces) close() {
	if p.last != nil {
		_ = p.last.Close()
		p.last = nil
	}
}

func (o *Output) path(stream Stream, offset int64) string {
	return filepath.Join(o.store.outputDir(o.id), fmt.Sprintf("%s.%016d", stream, offset))
}

// charge counts the output's growth against the retention.
func (o *Output) charge() {
	used := blocks(o.streams[Stdout].kept()) + blocks(o.streams[Stderr].kept())
	if used > o.charged && o.store.charge(o.id, used-o.charged) == nil {
		o.charged = used
	}
}

// Close ends the output, and notes in record where it is.
func (o *Output) Close(record *Record) {
	if record.Evidence.StdoutTruncated || record.Evidence.StderrTruncated {
		o.page()
	}
	for stream := range o.streams {
		o.streams[stream].close()
		record.Sizes[stream] = o.streams[stream].size
	}
	record.Paged = o.paged
	o.charge()
	if o.owner != nil {
		o.owner.Finish()
	}
}

package store

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolhost/toolhost/internal/statefile"
)

// Stream is Stdout or Stderr.
type Stream int

// The streams.
const (
	Stdout Stream = iota
	Stderr
)

func (s Stream) String() string { return [...]string{"stdout", "stderr"}[s] }

// piecesPerBudget sets how much goes at once when the oldest output is dropped.
const piecesPerBudget = 8

// maxHeldBytes is how much of a call's output is held in memory before it moves to disk.
const maxHeldBytes = 16 << 20

// Output stores the newest of what one operation prints. Writing never fails:
// what the disk will not take counts as dropped. It is not safe for concurrent use.
type Output struct {
	store Store
	id    string
	// onDisk is false while the pieces are held in memory.
	onDisk  bool
	owner   *Ownership
	streams [2]pieces
	// spare is the memory of the piece dropped last.
	spare   []byte
	charged int64 // blocks
}

// pieces is the kept part of a stream: from list[0].offset up to size.
type pieces struct {
	list []piece
	size int64
	// file is the last piece's, while it is open on disk.
	file *os.File
}

type piece struct {
	offset int64
	held   []byte
}

func (p *pieces) kept() int64 {
	if len(p.list) == 0 {
		return 0
	}
	return p.size - p.list[0].offset
}

// CallOutput returns the Output of a call, which nobody reads before its end. It
// is buffered in memory, so bytes dropped by the size limit are never written.
func (s Store) CallOutput(id string) *Output { return &Output{store: s, id: id} }

// JobOutput returns an Output that others can read as it is written. The caller
// must own the operation.
func (s Store) JobOutput(id string) *Output { return &Output{store: s, id: id, onDisk: true} }

// Writer returns the writer for one stream, which must get only sanitized text.
func (o *Output) Writer(stream Stream) io.Writer { return streamWriter{o, stream} }

type streamWriter struct {
	output *Output
	stream Stream
}

func (w streamWriter) Write(text []byte) (int, error) {
	o := w.output
	o.write(w.stream, text)
	if !o.onDisk && o.streams[Stdout].kept()+o.streams[Stderr].kept() > maxHeldBytes {
		o.moveToDisk()
	}
	return len(text), nil
}

// Dropped counts the bytes of both streams that have not been kept.
func (o *Output) Dropped() (dropped int64) {
	for _, p := range o.streams {
		dropped += p.size - p.kept()
	}
	return dropped
}

func (o *Output) moveToDisk() {
	if owner, err := o.store.Own(o.id); err == nil {
		o.owner = &owner
	}
	held := o.streams
	o.onDisk, o.spare = true, nil
	for stream, p := range held {
		o.streams[stream] = pieces{size: p.size - p.kept()}
	}
	for stream, p := range held {
		for _, piece := range p.list {
			o.write(Stream(stream), piece.held)
		}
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
		// Pieces end at multiples of their size.
		room := pieceBytes - p.size%pieceBytes
		n := min(int64(len(text)), room)
		o.makeRoom(budget - n)
		if len(p.list) == 0 || room == pieceBytes {
			p.close()
			if o.spare == nil && !o.onDisk && len(p.list) > 0 {
				o.spare = make([]byte, 0, pieceBytes) // A stream that filled one piece will fill more.
			}
			p.list, o.spare = append(p.list, piece{p.size, o.spare}), nil
		}
		if err := o.append(stream, text[:n]); err != nil {
			o.skip(stream, int64(len(text)))
			return
		}
		p.size += n
		text = text[n:]
		if n == room {
			o.charge()
		}
	}
}

// append adds to a stream's last piece.
func (o *Output) append(stream Stream, text []byte) (err error) {
	p := &o.streams[stream]
	last := &p.list[len(p.list)-1]
	if !o.onDisk {
		last.held = append(last.held, text...)
		return nil
	}
	if p.file == nil {
		if p.file, err = statefile.Create(o.path(stream, last.offset), os.O_TRUNC); err != nil {
			return err
		}
	}
	_, err = p.file.Write(text)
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
	for len(o.streams[stream].list) > 0 {
		o.dropOldest(stream)
	}
	o.streams[stream].size += n
}

func (o *Output) dropOldest(stream Stream) {
	p := &o.streams[stream]
	if len(p.list) == 1 {
		p.close()
	}
	if o.onDisk {
		_ = os.Remove(o.path(stream, p.list[0].offset))
	}
	o.spare, p.list = p.list[0].held[:0], slices.Delete(p.list, 0, 1)
}

func (p *pieces) close() {
	if p.file != nil {
		_ = p.file.Close()
		p.file = nil
	}
}

func (o *Output) path(stream Stream, offset int64) string {
	return filepath.Join(o.store.outputDir(o.id), fmt.Sprintf("%s.%016d", stream, offset))
}

// charge counts the output's growth against the retention.
func (o *Output) charge() {
	used := blocks(o.streams[Stdout].kept()) + blocks(o.streams[Stderr].kept())
	if o.onDisk && used > o.charged && o.store.charge(o.id, used-o.charged) == nil {
		o.charged = used
	}
}

// Close ends the output, and notes in record where it is. Most calls print so
// little that their result has it all, and nothing more is stored.
func (o *Output) Close(record *Record) {
	result := record.Evidence
	inResult := !result.StdoutTruncated && !result.StderrTruncated &&
		o.streams[Stdout].size == int64(len(result.Stdout)) && o.streams[Stderr].size == int64(len(result.Stderr))
	if !o.onDisk && !inResult {
		o.moveToDisk()
	}
	for stream := range o.streams {
		o.streams[stream].close()
		record.Sizes[stream] = o.streams[stream].size
	}
	record.Paged = o.onDisk
	o.charge()
	if o.owner != nil {
		o.owner.Finish()
	}
}

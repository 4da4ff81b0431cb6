package store

import (
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
)

// View is the part of a stream that was stored when it was opened.
type View struct {
	// Start is the offset of the oldest byte kept, and so the count of those dropped.
	Start, End int64
	parts      []part
}

type part struct {
	offset, size int64
	text         io.ReaderAt
}

// Open returns a view of one stream of an operation, which the caller closes.
func (s Store) Open(record Record, stream Stream) *View {
	if !record.Paged {
		text := [...]string{record.Evidence.Stdout, record.Evidence.Stderr}[stream]
		size := int64(len(text))
		return &View{End: size, parts: []part{{0, size, strings.NewReader(text)}}}
	}
	// A running job can drop every piece between the listing and the opening.
	for attempt := 1; ; attempt++ {
		view, listed := s.openPieces(record, stream)
		if len(view.parts) > 0 || listed == 0 || attempt == 5 {
			return view
		}
	}
}

func (s Store) openPieces(record Record, stream Stream) (view *View, listed int) {
	view = &View{Start: record.Sizes[stream], End: record.Sizes[stream]}
	// On Windows, files opened through a Root can still be removed by their writer.
	dir, err := os.OpenRoot(s.outputDir(record.Evidence.OperationID))
	if err != nil {
		return view, 0
	}
	defer dir.Close()
	entries, _ := os.ReadDir(dir.Name())
	for _, entry := range slices.Backward(entries) {
		digits, ok := strings.CutPrefix(entry.Name(), stream.String()+".")
		offset, err := strconv.ParseInt(digits, 10, 64)
		if !ok || err != nil {
			continue
		}
		listed++
		file, err := dir.Open(entry.Name())
		if err != nil {
			break
		}
		size, err := file.Seek(0, io.SeekEnd)
		if err != nil || (len(view.parts) > 0 && offset+size != view.Start) {
			_ = file.Close()
			break
		}
		if len(view.parts) == 0 {
			view.End = offset + size
		}
		view.Start = offset
		view.parts = slices.Insert(view.parts, 0, part{offset, size, file})
	}
	return view, listed
}

// From reads the view from offset, which must be at least Start.
func (v *View) From(offset int64) io.Reader {
	var readers []io.Reader
	for _, p := range v.parts {
		if skip := max(offset-p.offset, 0); skip < p.size {
			readers = append(readers, io.NewSectionReader(p.text, skip, p.size-skip))
		}
	}
	return io.MultiReader(readers...)
}

// Close releases the view's files.
func (v *View) Close() {
	for _, p := range v.parts {
		if file, ok := p.text.(io.Closer); ok {
			_ = file.Close()
		}
	}
}

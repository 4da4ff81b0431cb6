package audit

import (
	"bytes"
	"slices"
	"time"
)

// Query chooses records. The zero value chooses all of them.
type Query struct {
	// After leaves out the records before a position that Select or End gave.
	// If the log has been begun anew and does not reach it, it leaves out none.
	After Position
	// Since leaves out older records.
	Since time.Time
	// Operation keeps the records with this operation ID or approval ID.
	Operation string
	// Last, if positive, keeps only so many of the newest that are left.
	Last int
}

// Read calls visit for each record, oldest first, without verifying it.
func (l *Log) Read(visit func(Record)) error {
	_, err := l.Select(Query{}, func(record Record) bool {
		visit(record)
		return true
	})
	return err
}

// Select is Read for the records that query chooses, until visit returns false.
// It returns the position at which to go on.
func (l *Log) Select(query Query, visit func(Record) bool) (Position, error) {
	files, _, err := l.snapshot()
	if err != nil {
		return query.After, err
	}
	next := endOf(files)
	if next.before(query.After) {
		query.After = Position{}
	}
	// A file's time comes from a coarser clock than a record's.
	files = slices.DeleteFunc(files, func(file extent) bool { return file.modified.Add(time.Minute).Before(query.Since) })
	if query.Last > 0 {
		if query.After, err = query.startOfLast(files); err != nil {
			return query.After, err
		}
	}
	err = scan(files, query.After, func(at line) bool {
		record, chosen := query.choose(at)
		if chosen && !visit(record) {
			next = at.end
			return false
		}
		return true
	})
	return next, err
}

func (p Position) before(other Position) bool {
	return p.File < other.File || (p.File == other.File && p.Offset < other.Offset)
}

func (q Query) choose(at line) (Record, bool) {
	if !bytes.Contains(at.text, []byte(q.Operation)) {
		return Record{}, false
	}
	record, ok := at.record()
	named := q.Operation == "" || q.Operation == record.OperationID || q.Operation == record.ApprovalID
	return record, ok && named && !record.Time.Before(q.Since)
}

// startOfLast returns where the Last records begin. It reads ever longer ends of the
// newest file, and goes on to the one before only if that has too few.
func (q Query) startOfLast(files []extent) (Position, error) {
	wanted := q.Last
	for _, file := range slices.Backward(files) {
		var starts []Position
		for window, offset := int64(16<<10), file.size; offset > 0 && len(starts) < wanted; window *= 8 {
			starts, offset = nil, max(file.size-window, 0)
			// The window may begin within a line, whose rest is no record.
			_, err := file.scan(offset, func(at line) bool {
				if _, chosen := q.choose(at); chosen && !at.start.before(q.After) {
					starts = append(starts, at.start)
				}
				return true
			})
			if err != nil {
				return q.After, err
			}
		}
		if len(starts) >= wanted {
			return starts[len(starts)-wanted], nil
		}
		wanted -= len(starts)
	}
	return q.After, nil
}

// End returns the position after the log's last record.
func (l *Log) End() (Position, error) {
	files, _, err := l.snapshot()
	return endOf(files), err
}

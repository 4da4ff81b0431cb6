package audit

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"
)

// Report is what Verify found.
type Report struct {
	Records int64 `json:"records"`
	// Head is the last record's hash. Keep a copy elsewhere to notice a log that
	// was rewritten as a whole.
	Head string `json:"head"`
	// Torn lists the places where a crash cut a line off.
	Torn []string `json:"torn"`
	// Broken, if set, says where and how the chain first breaks.
	Broken string `json:"broken,omitempty"`
	// Unproven, if set, says what a chain without a break still cannot show.
	Unproven string `json:"unproven,omitempty"`
	// Since is the time of the first record. The log says nothing of what came before.
	Since time.Time `json:"since,omitzero"`
}

// Intact reports whether the log shows that none of its records was changed or removed.
func (r Report) Intact() bool { return r.Broken == "" && r.Unproven == "" }

// unknownHead stands for the sequence number of a missing or damaged head file.
const unknownHead = -1

// Verify checks the chain of the whole log. The error is for a log that cannot
// be read, not for a broken one.
func (l *Log) Verify() (Report, error) {
	report := Report{Torn: []string{}}
	var last link
	torn, tornAt := sha256.New(), ""
	broken := func(place, format string, values ...any) bool {
		report.Broken = place + ": " + fmt.Sprintf(format, values...)
		return false
	}
	files, head, err := l.snapshot()
	if err != nil {
		return report, err
	}
	err = scan(files, Position{}, func(at line) bool {
		record, ok := at.record()
		switch {
		case !ok:
			if torn.Write(at.text); tornAt == "" {
				tornAt = at.place()
			}
			return true
		case tornAt != "" && record.Torn != hex.EncodeToString(torn.Sum(nil)):
			return broken(tornAt, "this line is not a record, and no crash accounts for it")
		case !intact(at.text):
			return broken(at.place(), "this record was edited: it does not match its hash")
		case record.Version != formatVersion:
			return broken(at.place(), "this record's format is version %d; upgrade toolhost to verify it", record.Version)
		case record.Sequence != last.Sequence+1:
			return broken(at.place(), "record %d stands where %d belongs: records were removed or reordered", record.Sequence, last.Sequence+1)
		case record.Previous != last.Hash:
			return broken(at.place(), "this record does not follow the one before it: one of them was replaced")
		case tornAt != "":
			report.Torn = append(report.Torn, tornAt)
			torn.Reset()
			tornAt = ""
		}
		if record.Sequence == 1 {
			report.Since = record.Time
		}
		if record.Kind == HeadLost {
			report.Unproven = fmt.Sprintf("%s: the head file had been lost, so records could have been cut off before this one", at.place())
		}
		last = link{record.Sequence, record.Hash}
		return true
	})
	report.Records, report.Head = last.Sequence, last.Hash
	if err != nil || report.Broken != "" {
		return report, err
	}
	switch {
	case head > last.Sequence:
		broken(l.dir, "the log ends at record %d, but %d were written: its end was removed or damaged", last.Sequence, head)
	case last.Sequence == 0:
		report.Unproven = l.dir + ": there is no log. Either nothing has been recorded yet, or it was removed"
	case head == unknownHead:
		report.Unproven = fmt.Sprintf("%s: the head file is missing or damaged, so records after %d could have been cut off", l.headPath(), last.Sequence)
	}
	if tornAt != "" {
		report.Torn = append(report.Torn, tornAt)
	}
	return report, nil
}

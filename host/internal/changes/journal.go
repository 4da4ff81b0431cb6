package changes

// The journal is a list of frames, each with its length and checksum before it. It
// opens with the state and the whole tree. Each later frame is an event or a list of
// updates to the tree. Every process applies the same frames, and so has the same state.

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"time"

	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/internal/statefile"
)

// The kinds of frame.
const (
	stateFrame   = 'S'
	treeFrame    = 'T'
	eventFrame   = 'E'
	updatesFrame = 'U'
)

const (
	headerBytes = 8
	// The journal is written afresh once its later frames are over minTailBytes,
	// and over one tailShare of its opening.
	minTailBytes = 16 << 10
	tailShare    = 32
)

func checksum(frame []byte) uint32 { return crc32.Checksum(frame, crc32.MakeTable(crc32.Castagnoli)) }

// state is what the journal says besides the tree.
type state struct {
	Settings Settings `json:"settings"`
	// Running are the operations that have begun and not ended.
	Running map[string]*running `json:"running"`
	// Pending are the changes that the guards have yet to judge.
	Pending tree.Changes `json:"pending"`
	// Reached are the paths that guarded files lead to.
	Reached []tree.Path `json:"reached"`
	// Unsaid are notes for the next call, about what was held while none ran.
	Unsaid []string `json:"unsaid,omitempty"`
	// Forgotten is the ID of the latest operation that was dropped to make room.
	Forgotten string `json:"forgotten,omitempty"`
}

// event is a change to the state. It has one or more of its fields set.
type event struct {
	Settings *Settings `json:"settings,omitempty"`
	Begin    *running  `json:"begin,omitempty"`
	End      string    `json:"end,omitempty"`
	// Renewed are paths that are pending as if they had just been made.
	Renewed []tree.Path `json:"renewed,omitempty"`
	// Judged has the paths that are still pending. All others stand.
	Judged    *[]tree.Path `json:"judged,omitempty"`
	Reached   *[]tree.Path `json:"reached,omitempty"`
	Held      *heldEvent   `json:"held,omitempty"`
	Forgotten string       `json:"forgotten,omitempty"`
}

type heldEvent struct {
	Time time.Time `json:"time"`
	Note string    `json:"note"`
	// Pruned are the git folders in which a worktree was put back.
	Pruned []tree.Path `json:"pruned,omitempty"`
}

type journal struct {
	path string
	file *os.File
	// opening is the size of the first two frames, and size that of all that have been read.
	opening, size int64

	state
	tree  *tree.Tree
	names *guard.Names
}

func (j *journal) isCurrent() bool { return statefile.IsAt(j.file, j.path) }

func (j *journal) close() {
	_ = j.file.Close()
	j.file = nil
}

// catchUp applies what other processes have written. It marks in owed what this
// process has to look at, and to watch, because of that.
func (j *journal) catchUp(owed *tree.Dirty) (err error) {
	if !j.isCurrent() {
		j.close()
		j.opening, j.size, j.tree = 0, 0, new(tree.Tree)
		j.setState(state{})
		owed.Deep, owed.Unwatched = true, true
		if j.file, err = statefile.Create(j.path, 0); err != nil {
			return err
		}
	}
	data, err := statefile.ReadFrom(j.file, j.size)
	for err == nil && len(data) > 0 {
		frame, whole := cutFrame(data)
		if !whole {
			return j.file.Truncate(j.size) // Its writer was killed, and nothing rests on it.
		}
		if err = j.replay(frame[0], frame[1:], owed); err != nil {
			j.close()
			return fmt.Errorf("read %s: %w", j.path, err)
		}
		j.size += int64(headerBytes + len(frame))
		data = data[headerBytes+len(frame):]
		if frame[0] == treeFrame {
			j.opening = j.size
		}
	}
	return err
}

func cutFrame(data []byte) (frame []byte, whole bool) {
	if len(data) <= headerBytes {
		return nil, false
	}
	size, sum := binary.LittleEndian.Uint32(data), binary.LittleEndian.Uint32(data[4:])
	if size == 0 || uint64(size) > uint64(len(data)-headerBytes) {
		return nil, false
	}
	frame = data[headerBytes : headerBytes+int(size)]
	return frame, checksum(frame) == sum
}

func appendFrame(data []byte, kind byte, fill func([]byte) []byte) []byte {
	start := len(data)
	data = fill(append(data, 0, 0, 0, 0, 0, 0, 0, 0, kind))
	frame := data[start+headerBytes:]
	binary.LittleEndian.PutUint32(data[start:], uint32(len(frame)))
	binary.LittleEndian.PutUint32(data[start+4:], checksum(frame))
	return data
}

func (j *journal) replay(kind byte, content []byte, owed *tree.Dirty) (err error) {
	switch kind {
	case stateFrame:
		s, err := statefile.Decode[state](content, formatVersion)
		j.setState(s)
		return err
	case treeFrame:
		j.tree, err = tree.Decode(content)
		return err
	case eventFrame:
		var e event
		err = json.Unmarshal(content, &e)
		j.applyEvent(e)
		return err
	case updatesFrame:
		updates, err := tree.DecodeUpdates(content)
		for _, u := range updates {
			if old := j.tree.Find(u.Path); !owed.Unwatched && u.Kind != tree.Absent && (old == nil || old.Inode != u.Inode || old.Gap != u.Gap) {
				mark := owed.Mark(u.Path)
				mark.Deep, mark.Unwatched = true, true
			}
		}
		j.applyUpdates(updates)
		return err
	}
	return errors.New("it has a frame of an unknown kind")
}

func (j *journal) setState(s state) {
	if s.Running == nil {
		s.Running = map[string]*running{}
	}
	if s.Pending == nil {
		s.Pending = tree.Changes{}
	}
	j.state, j.names = s, guard.NewNames(s.Settings.Guards, s.Reached)
}

// note writes an event, and applies it.
func (j *journal) note(e event) error {
	content, err := json.Marshal(e)
	if err != nil {
		return err
	}
	return j.write(eventFrame, func(data []byte) []byte { return append(data, content...) }, func() { j.applyEvent(e) })
}

// update writes updates to the tree, and applies them.
func (j *journal) update(updates []tree.Update) error {
	if len(updates) == 0 {
		return nil
	}
	return j.write(updatesFrame, func(data []byte) []byte { return tree.AppendUpdates(data, updates) }, func() { j.applyUpdates(updates) })
}

func (j *journal) write(kind byte, fill func([]byte) []byte, apply func()) error {
	frame := appendFrame(nil, kind, fill)
	tail := j.size + int64(len(frame)) - j.opening
	if j.opening == 0 {
		if err := j.rewrite(); err != nil {
			return err
		}
	}
	if _, err := j.file.WriteAt(frame, j.size); err != nil {
		_ = j.file.Truncate(j.size)
		return err
	}
	j.size += int64(len(frame))
	apply()
	if tail > max(minTailBytes, j.opening/tailShare) {
		_ = j.rewrite() // If this fails, the journal only stays longer.
	}
	return nil
}

// rewrite replaces the journal with one that has only the present state.
func (j *journal) rewrite() error {
	content, err := json.Marshal(statefile.Versioned[state]{Version: formatVersion, Record: j.state})
	if err != nil {
		return err
	}
	data := make([]byte, 0, len(content)+100*j.tree.Entries)
	data = appendFrame(data, stateFrame, func(data []byte) []byte { return append(data, content...) })
	data = appendFrame(data, treeFrame, j.tree.Append)
	j.close() // Windows replaces no file that is open.
	err = statefile.Replace(j.path, data)
	if err == nil {
		j.opening, j.size = int64(len(data)), int64(len(data))
	}
	file, openErr := statefile.Create(j.path, 0)
	j.file = file
	return errors.Join(err, openErr)
}

func (j *journal) applyEvent(e event) {
	if e.Settings != nil {
		j.Settings = *e.Settings
		for label := range j.tree.Children {
			if _, _, kept := j.Settings.Disk.Top(label); !kept {
				j.tree.Apply(tree.Update{Path: label}, func(string, tree.Change) {})
			}
		}
	}
	if e.Reached != nil {
		j.Reached = *e.Reached
	}
	if e.Settings != nil || e.Reached != nil {
		j.setState(j.state)
	}
	if e.Begin != nil {
		j.begin(e.Begin)
	}
	for _, path := range e.Renewed {
		j.Pending[string(path)] = tree.Change{After: j.tree.At(string(path))}
	}
	if e.Judged != nil {
		still := tree.Changes{}
		for _, path := range *e.Judged {
			still[string(path)] = j.Pending[string(path)]
		}
		j.Pending = still
	}
	if e.Held != nil {
		j.held(*e.Held)
	}
	j.Forgotten = max(j.Forgotten, e.Forgotten)
	delete(j.Running, e.End)
}

package changes

// Git may already have staged a change that is held, as after a pull. It would take
// the file that was put back for an edit, and the next `git commit -a` would revert
// the change. So the index is told that the file is as it is staged.

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/host/internal/changes/gitfile"
	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

// gitTick is more than git may round a time by. It reads any file that is not this much older than the index.
const gitTick = 2 * time.Second

// concernsHeld reports whether an update can alter what a held change needs.
func (r *Recorder) concernsHeld(u tree.Update) bool {
	if guard.IsGits(u.Path) {
		return strings.HasSuffix(u.Path, "/index") || strings.HasSuffix(u.Path, "/index.lock")
	}
	return r.journal.names.Needs(u.Path)
}

// tendHeld forgets the held changes that have been made after all, and shelters the others.
func (r *Recorder) tendHeld() {
	for _, held := range r.Held() {
		made := !slices.ContainsFunc(held.Changes.Paths(), func(path string) bool {
			_, pending := r.journal.Pending[path]
			return pending || r.journal.tree.At(path) != held.Changes[path].After
		})
		if made {
			_ = r.dropHeld(held)
		} else {
			r.shelter(held, true)
		}
	}
}

// dropHeld forgets a held change, and lets git see its files as they are.
func (r *Recorder) dropHeld(held Held) error {
	r.shelter(held, false)
	return os.Remove(r.heldPath(held.ID))
}

// shelter marks, or unmarks, the entries that stage a held change. If git keeps
// the index locked, the lock's removal brings a checkpoint back here.
func (r *Recorder) shelter(held Held, on bool) {
	byIndex := map[string][]string{}
	for path, change := range held.Changes {
		if index, _ := r.files().IndexOf(path); index != "" && change.After.Stored() {
			byIndex[index] = append(byIndex[index], path)
		}
	}
	for index, paths := range byIndex {
		edit := func(old []byte, written time.Time) []byte {
			data := slices.Clone(old)
			parsed, _ := gitfile.ParseIndex(data)
			for _, path := range paths {
				_, name := r.files().IndexOf(path)
				entry, ok := parsed.Entry(data, name)
				if ok && slices.Contains(r.files().BlobIDs(held.Changes[path].After, entry.ID()), entry.ID()) {
					r.mark(entry, path, held.Changes[path].Before, on, written)
				}
			}
			if bytes.Equal(data, old) {
				return nil
			}
			parsed.Seal(data)
			return data
		}
		// A look without the lock comes first, since the lock makes a git that starts meanwhile fail.
		written := r.journal.tree.Find(index).Modified
		if edit(r.journal.Settings.Disk.Read(index, gitfile.MaxIndexBytes), time.Unix(0, written)) != nil {
			_ = r.journal.Settings.Disk.Rewrite(index, gitfile.MaxIndexBytes, edit)
		}
	}
}

// mark gives one entry the stamp of the file that was kept. That lapses as soon as
// anyone edits the file. Only a missing file needs a flag, which must be taken off again.
func (r *Recorder) mark(entry gitfile.Entry, path string, kept tree.Version, on bool, written time.Time) {
	on = on && r.journal.tree.At(path) == kept
	switch {
	case kept.Kind == tree.Absent:
		entry.AssumeUnchanged(on)
	case !on && r.journal.tree.At(path) == kept:
		entry.SetStamp(gitfile.Stamp{})
	// Git overwrites what it takes for unchanged, so the content must be safe in a commit.
	case on && r.judge(r.loadMemory).IsCommitted(path, kept):
		if now, err := r.journal.Settings.Disk.Backdate(path, written.Add(-gitTick)); err == nil {
			entry.SetStamp(gitfile.Stamp{Changed: now.Changed, Modified: now.Modified, Inode: now.Inode, Size: now.Size})
		}
	}
}

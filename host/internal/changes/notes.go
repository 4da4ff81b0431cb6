package changes

// This file words what a caller must be told of a call's changes.

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/toolhost/toolhost/host/internal/changes/blobs"
	"github.com/toolhost/toolhost/host/internal/changes/guard"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
)

const (
	// maxNamed is how many paths a note names.
	maxNamed = 3
	// maxMaskSearchBytes bounds what is searched for masks after one call.
	maxMaskSearchBytes = 8 << 20
)

var maskStart = []byte("[REDACTED:")

// name lists the first of some paths.
func (r *Recorder) name(paths []string) string { return listNames(paths, r.quote) }

func listNames(paths []string, quote func(string) string) string {
	var quoted []string
	for _, path := range paths[:min(len(paths), maxNamed)] {
		quoted = append(quoted, quote(path))
	}
	if len(paths) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(paths)-maxNamed)
	}
	return strings.Join(quoted, ", ")
}

// why explains a gap.
func (s Settings) why(gap tree.Gap) string {
	switch gap {
	case tree.Output:
		return "build output"
	case tree.Crowded:
		return fmt.Sprintf("an ignored folder of over %d files", crowdedNames)
	case tree.Dependencies:
		return "dependencies"
	case tree.TooDeep:
		return fmt.Sprintf("over %d folders deep", tree.MaxDepth)
	case tree.TooLarge:
		return fmt.Sprintf("over %s, a quarter of changes.keep_bytes", humanize.IBytes(uint64(s.KeepBytes/4)))
	case tree.LargeAndIgnored:
		return "ignored, and over " + humanize.IBytes(tree.MaxIgnoredBytes)
	case tree.NoRoom:
		return "no room within changes.keep_bytes, or on the disk"
	default:
		return "not readable"
	}
}

// describeGaps words some paths' gaps, one phrase for each kind.
func (r *Recorder) describeGaps(gaps map[string]tree.Gap) (phrases []string) {
	byKind := map[tree.Gap][]string{}
	for _, path := range slices.Sorted(maps.Keys(gaps)) {
		if _, inGap := gaps[tree.Parent(path)]; !inGap {
			byKind[gaps[path]] = append(byKind[gaps[path]], path)
		}
	}
	for _, gap := range slices.Sorted(maps.Keys(byKind)) {
		phrases = append(phrases, fmt.Sprintf("%s (%s)", r.name(byKind[gap]), r.journal.Settings.why(gap)))
	}
	return phrases
}

// Gaps says what is not recorded, as of the last checkpoint.
func (v View) Gaps() []string {
	gaps := map[string]tree.Gap{}
	for path, n := range v.r.journal.tree.All("") {
		if n.Gap != tree.NoGap && n.Gap != tree.Off {
			gaps[path] = n.Gap
		}
	}
	return v.r.describeGaps(gaps)
}

func (r *Recorder) notesOn(changes tree.Changes) (notes []string) {
	if !r.journal.Settings.Record {
		return nil
	}
	gaps := map[string]tree.Gap{}
	for path, c := range changes {
		gap := max(c.Before.Gap, c.After.Gap)
		// Builds write their output all the time, and can do so again.
		rebuilt := gap == tree.Output && (c.After.Kind == tree.Folder || changes[tree.Parent(path)].Before.Gap != tree.NoGap || r.journal.tree.At(tree.Parent(path)).Gap != tree.NoGap)
		if gap != tree.NoGap && gap != tree.Off && !rebuilt {
			gaps[path] = gap
		}
	}
	for _, phrase := range r.describeGaps(gaps) {
		notes = append(notes, "This changed "+phrase+". That is not recorded, so undo will leave it as it is.")
	}
	if masked := r.withNewMasks(changes); len(masked) > 0 {
		notes = append(notes, "A mask was written into "+r.name(masked)+
			". It only stands for a secret in output: edit around such text, and ask a person to run `toolhost undo` if the real value was lost.")
	}
	return notes
}

// withNewMasks returns the files that have more masks in them than they had.
func (r *Recorder) withNewMasks(changes tree.Changes) (paths []string) {
	budget, moved := int64(maxMaskSearchBytes), map[blobs.Hash]bool{}
	count := func(v tree.Version) int {
		if v.Kind != tree.File || !v.Stored() || v.Size > min(budget, blobs.SmallBytes) {
			return 0
		}
		budget -= max(v.Size, 4<<10)
		content, _ := r.blobs.Get(v.Hash)
		return bytes.Count(content, maskStart)
	}
	for _, c := range changes {
		moved[c.Before.Hash] = true
	}
	for _, path := range changes.Paths() {
		c := changes[path]
		if guard.IsGits(path) || moved[c.After.Hash] || isCloned(path, changes) {
			continue
		}
		if masks := count(c.After); masks > 0 && masks > count(c.Before) {
			paths = append(paths, path)
		}
	}
	return paths
}

// isCloned reports whether a file came with a new repository.
func isCloned(path string, changes tree.Changes) bool {
	for folder := tree.Parent(path); tree.Parent(folder) != ""; folder = tree.Parent(folder) {
		if c := changes[folder+"/.git"]; c.Before.Kind == tree.Absent && c.After.Kind != tree.Absent {
			return true
		}
	}
	return false
}

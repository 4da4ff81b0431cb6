package history

import (
	"bytes"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/toolhost/toolhost/host/internal/changes"
	"github.com/toolhost/toolhost/host/internal/changes/tree"
	"github.com/toolhost/toolhost/host/internal/dotenv"
	"github.com/toolhost/toolhost/redaction"
)

const (
	// maxFileBytes is the largest file that gets a diff, and maxDiffBytes bounds all
	// the diffs of one operation.
	maxFileBytes = 1 << 20
	maxDiffBytes = 16 << 20
	maxEnvFiles  = 64
)

// differ makes the diffs of one set of changes.
type differ struct {
	view     changes.View
	redactor *redaction.Redactor
	// forApprover says that no mask may hide what could be a command.
	forApprover bool
	room        int
}

// newDiffer also masks the secrets of the .env files among the changes, as they
// were before and after. The files that exist now may no longer have them.
func (h *History) newDiffer(view changes.View, set tree.Changes, forApprover bool) *differ {
	var secrets []redaction.Secret
	files := 0
	for _, name := range set.Paths() {
		if !dotenv.IsEnvFile(path.Base(name)) || files == maxEnvFiles {
			continue
		}
		files++
		for _, v := range []tree.Version{set[name].Before, set[name].After} {
			if v.Stored() && v.Size <= maxFileBytes {
				content, _ := view.Content(v)
				secrets = append(secrets, dotenv.SecretsIn(content)...)
			}
		}
	}
	return &differ{view, h.Filter.With(secrets), forApprover, maxDiffBytes}
}

// diff returns lines that show a change to the file with a name.
func (d *differ) diff(name string, c tree.Change) string {
	text := fmt.Sprintf("--- %s%s\n+++ %s%s\n", name, describe(c.Before, c.After), name, describe(c.After, c.Before))
	before, beforeErr := d.text(c.Before)
	after, afterErr := d.text(c.After)
	switch {
	case beforeErr != "" || afterErr != "":
		return text + "(no diff: " + max(beforeErr, afterErr) + ")\n"
	case before == after && c.Before.Hash != c.After.Hash && c.Before.Stored() && c.After.Stored():
		return text + "(only masked text differs)\n"
	}
	// The first three lines name the two sides.
	lines := bytes.SplitAfterN(diff.Diff("", []byte(before), "", []byte(after)), []byte("\n"), 4)
	if len(lines) == 4 {
		text += string(lines[3])
	}
	d.room -= len(text)
	return text
}

// describe says what sets a version apart from the other, besides its content.
func describe(v, other tree.Version) string {
	switch {
	case v.Kind == tree.Absent:
		return " (absent)"
	case v.Kind == tree.Link:
		return " (a link)"
	case v.Kind == tree.Special:
		return " (not a regular file)"
	case v.Kind == tree.Folder:
		return fmt.Sprintf(" (a folder, mode %o)", v.Mode.Perm())
	case v.Mode != other.Mode && (other.Kind == tree.File || v.Mode&0o100 != 0):
		return fmt.Sprintf(" (mode %o)", v.Mode.Perm())
	}
	return ""
}

// text returns a version's content, masked whole: a part alone may not show what
// is secret in it. Otherwise it says why there is none.
func (d *differ) text(v tree.Version) (text, why string) {
	switch {
	case v.Kind != tree.File && v.Kind != tree.Link:
		return "", ""
	case !v.Stored():
		return "", "its content is not recorded"
	case v.Size > maxFileBytes:
		return "", "it is over 1 MiB"
	case d.room <= 0:
		return "", "the diffs before it are too long"
	}
	content, err := d.view.Content(v)
	if err != nil {
		return "", err.Error()
	}
	if v.Kind == tree.Link {
		content = append(content, '\n')
	}
	if d.forApprover {
		text = d.redactor.Quote(string(content))
		if unquoted, err := strconv.Unquote(text); err == nil && strings.HasPrefix(text, `"`) {
			text = unquoted
		}
		return escape(text, "\n\t"), ""
	}
	if slices.Contains(content, 0) {
		return "", "it is binary"
	}
	var masked strings.Builder
	filter := d.redactor.NewWriter(&masked)
	_, _ = filter.Write(content)
	_ = filter.Close()
	return escape(masked.String(), "\n\t"), ""
}

// escape spells out each character that does not print, but for those to keep.
func escape(text, keep string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if (unicode.IsPrint(r) && (r != utf8.RuneError || size > 1)) || strings.ContainsRune(keep, r) {
			out.WriteString(text[:size])
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

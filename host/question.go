package host

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/internal/approvals"
	"github.com/toolhost/toolhost/host/internal/fileid"
)

// maxHashedBytes is the size above which a file's times stand in for its content.
const maxHashedBytes = 32 << 20

// show returns what a plan would run, with the caller's text put through quote.
func (p plan) show(quote func(string) string) approval.Request {
	quoteIfSet := func(text string) string {
		if text == "" {
			return ""
		}
		return quote(text)
	}
	shown := approval.Request{
		Backend: quoteIfSet(p.target.Backend), Executable: quoteIfSet(p.target.Executable),
		Command: quoteIfSet(p.spec.Command), Workdir: quoteIfSet(p.target.Workdir),
	}
	for _, argument := range p.target.Arguments {
		shown.Arguments = append(shown.Arguments, quote(argument))
	}
	for _, key := range slices.Sorted(maps.Keys(p.target.Overrides)) {
		shown.Overrides = append(shown.Overrides, quote(key+"="+p.target.Overrides[key]))
	}
	return shown
}

// question returns the entry that asks about a plan.
func (h *Host) question(p plan) approvals.Entry {
	request := func(quote func(string) string) approval.Request {
		r := p.show(quote)
		r.Tool, r.Profile, r.Provenance, r.MatchTarget = p.tool, h.exposure.ProfileName, p.provenance, p.matchTarget
		r.Gate, r.Reason = h.sanitizeLine(p.verdict.Gate), h.sanitizeLine(p.verdict.Reason)
		r.Confinement, r.Job = p.confinement, p.job
		if p.spec.Timeout > 0 {
			r.Timeout = p.spec.Timeout.String()
		}
		return r
	}
	entry := approvals.Entry{Kept: request(h.redactor.QuoteForRecord), Files: h.fingerprint(p)}
	entry.Request = request(h.redactor.Quote)
	if p.target.Stdin != nil {
		entry.Stdin, entry.Kept.Stdin = h.redactor.Quote(string(p.target.Stdin)), fmt.Sprintf("(%d bytes)", len(p.target.Stdin))
	}
	return entry
}

// fingerprint digests the programs that a plan runs and the files under the root
// that it may name. A one-time approval holds only while this stays the same.
func (h *Host) fingerprint(p plan) string {
	sum, seen := sha256.New(), map[string]bool{}
	add := func(path string) {
		if !seen[path] {
			seen[path] = true
			describeFile(sum, path)
		}
	}
	text := governance.Use{Dir: p.target.Workdir, File: p.spec.Executable, Arguments: []string{p.spec.Command}}
	for _, use := range append([]governance.Use{text}, p.uses...) {
		add(use.File)
		for _, argument := range use.Arguments {
			for _, name := range namesIn(argument) {
				if path, ok := h.workspace.Within(use.Dir, name); ok {
					add(path)
				}
			}
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// namesIn returns what an argument could name: itself, the value of an option
// in it, or a word of it, as in sh -c "sh s.sh".
func namesIn(argument string) []string {
	names := append(strings.FieldsFunc(argument, func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`=@:,;&|<>()'"`+"`", r)
	}), argument)
	if _, value, ok := strings.Cut(argument, "="); ok {
		names = append(names, value)
	}
	if len(argument) > 2 && argument[0] == '-' {
		names = append(names, argument[2:])
	}
	return names
}

func describeFile(to io.Writer, path string) {
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	content := ""
	if info.Mode().IsRegular() && info.Size() <= maxHashedBytes {
		content, err = fileid.SHA256(path)
	}
	if info.Mode().IsRegular() && (content == "" || err != nil) {
		content = fileid.Stamp(path)
	}
	fmt.Fprintf(to, "%q %v %s\n", path, info.Mode(), content)
}

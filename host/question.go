package host

import (
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/fileid"
)

// maxHashedBytes is the size above which a file's times stand in for its content.
const maxHashedBytes = 32 << 20

// question shows a plan to an approver, in the same words as to the audit log.
func (h *Host) question(p plan) approval.Request {
	shown := h.event(audit.ApprovalRequested, p)
	request := approval.Request{
		Tool: p.tool, Profile: shown.Profile, Provenance: p.provenance, MatchTarget: p.matchTarget,
		Gate: h.sanitizeLine(p.verdict.Gate), Reason: h.sanitizeLine(p.verdict.Reason),
		Backend: shown.Backend, Confinement: p.confinement, Job: p.job,
		Executable: shown.Executable, Arguments: shown.Arguments, Command: shown.Command,
		Workdir: shown.Workdir, Overrides: shown.Overrides,
	}
	if p.target.Stdin != nil {
		request.Stdin = h.redactor.Quote(string(p.target.Stdin))
	}
	if p.spec.Timeout > 0 {
		request.Timeout = p.spec.Timeout.String()
	}
	return request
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

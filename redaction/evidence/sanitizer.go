package evidence

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/toolhost/toolhost/redaction"
)

// Limits bound the streams of an envelope. A limit of zero is the default.
type Limits struct {
	StdoutBytes int // default 1 MiB
	StderrBytes int // default 1 MiB
	ModelBytes  int // both streams together, for a model; default 24 KiB
	// PageTool, if set, is named in a cut made for a model as the way to the rest.
	PageTool string
}

// The bounds on the other fields.
const (
	maxIDBytes       = 32
	maxNameBytes     = 256
	maxPathBytes     = 4 << 10
	maxMessageBytes  = 8 << 10
	maxMetadataKeys  = 32
	maxKeyBytes      = 128
	maxValueBytes    = 1 << 10
	maxMetadataBytes = 8 << 10
)

// Sanitizer makes evidence safe to show. It is safe for concurrent use.
type Sanitizer struct {
	redactor *redaction.Redactor
	limits   Limits
}

// NewSanitizer returns a Sanitizer that filters with r and cuts to limits.
func NewSanitizer(r *redaction.Redactor, limits Limits) *Sanitizer {
	limits.StdoutBytes = cmp.Or(limits.StdoutBytes, 1<<20)
	limits.StderrBytes = cmp.Or(limits.StderrBytes, 1<<20)
	limits.ModelBytes = cmp.Or(limits.ModelBytes, 24<<10)
	return &Sanitizer{r, limits}
}

// Sanitize filters every string in e and then cuts it to its limit. It believes
// nothing that e says of itself, and sanitizing its result changes nothing.
func (s *Sanitizer) Sanitize(e Envelope) Envelope {
	p := pass{redactor: s.redactor}
	e.Kind, e.Version, e.Trust = Kind, Version, Untrusted
	e.OperationID, e.ApprovalID = p.id(e.OperationID, "op_"), p.id(e.ApprovalID, "ap_")
	e.Tool = p.field(e.Tool, maxNameBytes)
	e.Executable = p.field(e.Executable, maxPathBytes)
	e.JobCommand = p.line(e.JobCommand, maxNameBytes)
	e.Signal = p.field(e.Signal, maxNameBytes)
	if !e.TerminationReason.known() {
		e.TerminationReason = Reason(p.field(string(e.TerminationReason), maxNameBytes))
	}
	e.Stdout, e.StdoutTruncated = p.fit(p.filter(e.Stdout), e.StdoutTruncated, s.limits.StdoutBytes, "")
	e.Stderr, e.StderrTruncated = p.fit(p.filter(e.Stderr), e.StderrTruncated, s.limits.StderrBytes, "")
	e.Node = p.field(e.Node, maxNameBytes)
	e.Backend.Name = p.field(e.Backend.Name, maxNameBytes)
	e.Backend.Confinement = p.field(e.Backend.Confinement, maxNameBytes)
	if e.Backend.Metadata = p.metadata(e.Backend.Metadata); e.Backend.Metadata == nil {
		e.Backend.Metadata = map[string]string{}
	}
	e.Metadata = p.metadata(e.Metadata)
	e.Notes = p.lines(e.Notes, maxNotes)
	e.Hosts = slices.Clone(e.Hosts[:min(len(e.Hosts), MaxHosts)])
	for i := range e.Hosts {
		e.Hosts[i].Host = p.field(e.Hosts[i].Host, maxValueBytes)
	}
	if e.Changes != nil {
		changes := *e.Changes
		changes.Paths = p.lines(changes.Paths, MaxPaths)
		e.Changes = &changes
	}
	if e.Error != nil {
		e.Error = &Error{e.Error.Code, p.field(e.Error.Message, maxMessageBytes)}
		if !e.Error.Code.known() {
			e.Error.Code = Code(p.field(string(e.Error.Code), maxNameBytes))
		}
	}
	return p.counted(e)
}

// ForModel is Sanitize, with both streams together within Limits.ModelBytes.
// Each may use half, and whatever the other leaves.
func (s *Sanitizer) ForModel(e Envelope) Envelope {
	e = s.Sanitize(e)
	p, limit := pass{redactor: s.redactor}, s.limits.ModelBytes
	e.Stderr, e.StderrTruncated = p.fit(e.Stderr, e.StderrTruncated, max(limit/2, limit-len(e.Stdout)), s.limits.PageTool)
	e.Stdout, e.StdoutTruncated = p.fit(e.Stdout, e.StdoutTruncated, limit-len(e.Stderr), s.limits.PageTool)
	return p.counted(e)
}

// A pass filters the parts of one envelope and counts its changes.
type pass struct {
	redactor                *redaction.Redactor
	redactions, neutralized int
}

func (p *pass) counted(e Envelope) Envelope {
	const most = 1 << 30 // a forged count must not overflow
	e.Redactions = min(min(max(e.Redactions, 0), most)+p.redactions, most)
	e.Neutralized = min(min(max(e.Neutralized, 0), most)+p.neutralized, most)
	return e
}

func (p *pass) filter(text string) string {
	text, counts := p.redactor.Text(text)
	p.redactions += counts.Redactions
	p.neutralized += counts.Neutralized
	return text
}

// fit cuts filtered text to limit. A cut can make a new match at its edges, so
// it is filtered again, and made deeper if that leaves it too long.
func (p *pass) fit(text string, wasCut bool, limit int, pageTool string) (string, bool) {
	if limit = max(limit, 0); len(text) <= limit {
		return text, wasCut
	}
	whole := excerptOf(text, wasCut)
	for slack := 0; ; {
		attempt := *p
		if text = attempt.filter(whole.cut(limit-slack, pageTool)); len(text) <= limit {
			*p = attempt
			return text, true
		}
		slack = 2*slack + len(text) - limit
	}
}

func (p *pass) field(text string, limit int) string {
	text, _ = p.fit(p.filter(text), false, limit, "")
	return text
}

var lineBreaks = strings.NewReplacer("\n", `\n`, "\r", `\r`)

// lines returns the first texts of a list, each filtered and on one line.
func (p *pass) lines(texts []string, most int) (kept []string) {
	for _, text := range texts[:min(len(texts), most)] {
		kept = append(kept, p.line(text, maxValueBytes))
	}
	return kept
}

// line is field for text that must stay on one line.
func (p *pass) line(text string, limit int) string {
	text = p.field(lineBreaks.Replace(p.filter(text)), limit)
	// The marker of a cut stands on a line of its own. A space takes no more room.
	return strings.ReplaceAll(text, "\n", " ")
}

// id spares an ID that the host made. It is random and of no use once masked,
// yet a pattern for keys of some length could match it.
func (p *pass) id(text, prefix string) string {
	random, ok := strings.CutPrefix(text, prefix)
	if ok && len(random) <= maxIDBytes && strings.Trim(random, "0123456789abcdefghijklmnopqrstuvwxyz") == "" {
		return text
	}
	return p.field(text, maxNameBytes)
}

// metadata returns a filtered copy of as many entries as the bounds allow, in
// the order of their keys, or nil if none is left.
func (p *pass) metadata(entries map[string]string) map[string]string {
	if len(entries) == 0 {
		return nil
	}
	var kept map[string]string
	room := maxMetadataBytes
	for _, given := range slices.Sorted(maps.Keys(entries)) {
		if len(kept) == maxMetadataKeys {
			break
		}
		entry := *p
		key := entry.filter(given)
		if _, taken := kept[key]; taken || len(key) > maxKeyBytes || imitatesField(given) || imitatesField(key) {
			continue
		}
		value := entry.field(entries[given], maxValueBytes)
		if size := len(key) + len(value); size <= room {
			if kept == nil {
				kept = map[string]string{}
			}
			kept[key], room, *p = value, room-size, entry
		}
	}
	return kept
}

// imitatesField reports whether key reads as one of the host's fields, whatever
// its letter case, width, spacing or punctuation.
func imitatesField(key string) bool {
	letters := strings.Map(func(r rune) rune {
		if 'Ａ' <= r && r <= 'ｚ' {
			r -= 'Ａ' - 'A'
		}
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(unicode.ToUpper(r))
		}
		return -1
	}, key)
	switch letters {
	case "kind", "version", "trust", "operationid", "tool", "executable", "shell",
		"terminationreason", "exitcode", "processid", "elapsedms",
		"stdout", "stderr", "stdouttruncated", "stderrtruncated", "stdoutbytes", "stderrbytes",
		"backend", "backendname", "backendconfinement", "backendmetadata", "confinement", "node",
		"signal", "redactions", "neutralized", "approvalid", "nextoffset", "droppedbytes",
		"stdoutbinary", "stderrbinary", "metadata", "error", "errorcode", "errormessage", "notes", "changes", "hosts", "jobcommand":
		return true
	}
	return false
}

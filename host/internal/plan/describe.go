package plan

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/internal/mask"
)

const (
	// maxRecordedStdin is how much of a call's input is kept, once quoted.
	maxRecordedStdin = 16 << 10
	maxHints         = 16
)

// ForApprover describes the call to a person who must judge all of it.
func (p *Plan) ForApprover(filter *mask.Filter) approval.Request {
	redactor := filter.Redactor()
	return p.describe(filter, redactor.Quote, redactor.QuoteArguments)
}

// ForRecord describes the call for keeping: every secret is masked whole, and
// long input loses its middle.
func (p *Plan) ForRecord(filter *mask.Filter) approval.Request {
	redactor := filter.Redactor()
	r := p.describe(filter, redactor.QuoteForRecord, redactor.QuoteArgumentsForRecord)
	r.Tool = redactor.QuoteForRecord(r.Tool) // A model may have made it up.
	if excess := len(r.Stdin) - maxRecordedStdin; excess > 0 {
		head, tail := r.Stdin[:maxRecordedStdin/2], r.Stdin[maxRecordedStdin/2+excess:]
		r.Stdin = strings.ToValidUTF8(fmt.Sprintf("%s[… %d bytes left out …]%s", head, excess, tail), "")
	}
	return r
}

func (p *Plan) describe(filter *mask.Filter, quote func(string) string, quoteArguments func(string, []string) []string) approval.Request {
	quoteIfSet := func(text string) string {
		if text == "" {
			return ""
		}
		return quote(text)
	}
	r := approval.Request{
		ID: p.ApprovalID, Tool: p.Target.Tool, Profile: p.Owner.Profile, Session: quoteIfSet(p.Session), Provenance: p.Provenance,
		Gate: filter.Line(p.Verdict.Gate), Reason: filter.Line(p.Verdict.Reason), MatchTarget: p.MatchTarget,
		Node: quoteIfSet(p.Target.Node), Backend: quoteIfSet(p.Target.Backend), Confinement: p.Confinement,
		Executable: quoteIfSet(p.Target.Executable), Command: quoteIfSet(p.Command), Workdir: quoteIfSet(p.Target.Workdir),
		Access: p.Target.Access.Quoted(quote), Given: p.Given.Quoted(quote), Terminal: p.Terminal, OnlyOnce: p.Standing.OnlyOnce,
	}
	if p.Subject == nil {
		r.Arguments = quoteArguments(p.Target.Executable, p.Target.Arguments)
	} else {
		r.Job = p.Subject.Evidence.OperationID
	}
	if p.Subject != nil && p.Subject.Job != nil {
		start := p.Subject.Job.Start
		r.Arguments, r.Command, r.Workdir, r.Terminal = start.Arguments, start.Command, start.Workdir, start.Terminal
	}
	for _, key := range slices.Sorted(maps.Keys(p.Target.Overrides)) {
		r.Overrides = append(r.Overrides, quote(key+"="+p.Target.Overrides[key]))
	}
	for _, login := range p.Target.Logins {
		r.Logins = append(r.Logins, filter.Line(quote(login)))
	}
	for _, command := range p.Standing.Commands {
		text := strings.Join(quoteArguments("", command.Words), " ")
		if !slices.Contains(r.Commands, text) {
			r.Commands = append(r.Commands, text)
		}
	}
	if p.Target.Stdin != nil {
		r.Stdin = quote(string(p.Target.Stdin))
	}
	if write, ok := p.Action.(Write); ok {
		r.ClosesStdin = write.Close
	}
	if p.Timeout > 0 {
		r.Timeout = p.Timeout.String()
	}
	return r
}

// Hints returns where the call is likeliest to meet a .env file: its workdir, and
// the paths in it that look like one.
func (p *Plan) Hints() []string {
	if p.Dir == "" {
		return nil
	}
	hints := []string{p.Dir}
	separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`=;&|<>()'"`, r) }
	for _, text := range slices.Concat([]string{p.Command}, p.Target.Arguments) {
		for word := range strings.FieldsFuncSeq(text, separates) {
			if !strings.Contains(word, ".env") || len(hints) == maxHints {
				continue
			}
			if !filepath.IsAbs(word) {
				word = filepath.Join(p.Dir, word)
			}
			hints = append(hints, word)
		}
	}
	return hints
}

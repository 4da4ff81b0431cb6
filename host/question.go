package host

import (
	"fmt"
	"maps"
	"slices"

	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/internal/approvals"
)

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
	if p.jobStart != nil {
		shown.Arguments, shown.Workdir = p.jobStart.Arguments, p.jobStart.Workdir
		return shown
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
		r.Confinement, r.Job, r.ClosesStdin = p.confinement, p.job, p.closesStdin
		if p.spec.Timeout > 0 {
			r.Timeout = p.spec.Timeout.String()
		}
		return r
	}
	entry := approvals.Entry{Kept: request(h.redactor.QuoteForRecord), Files: h.fingerprint(p), MaxTimeout: p.spec.Timeout}
	entry.Request = request(h.redactor.Quote)
	if p.target.Stdin != nil {
		entry.Stdin, entry.Kept.Stdin = h.redactor.Quote(string(p.target.Stdin)), fmt.Sprintf("(%d bytes)", len(p.target.Stdin))
	}
	return entry
}

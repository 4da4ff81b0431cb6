package host

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// auditor hands events to the sink.
type auditor struct {
	sink         audit.Sink
	policySHA256 string
}

func (a auditor) record(event audit.Event) error {
	event.PolicySHA256 = cmp.Or(event.PolicySHA256, a.policySHA256)
	return guard("the audit sink", func() error { return a.sink.Record(event) })
}

// guard turns a panic in the embedding program's code into an error.
func guard(who string, work func() error) (err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%s panicked: %v", who, r)
		}
	}()
	return work()
}

// event describes a plan for the audit log, masked and escaped.
func (h *Host) event(kind audit.Kind, p plan) audit.Event {
	event := audit.Event{
		Time: time.Now().UTC(), Kind: kind, OperationID: cmp.Or(p.job, p.id), Tool: h.redactor.Quote(p.tool),
		Job: p.tool == governance.ToolStart, Profile: h.exposure.ProfileName, Provenance: p.provenance,
		PolicySHA256: h.auditor.policySHA256, Gate: p.verdict.Gate, MatchTarget: p.matchTarget, ApprovalID: p.approvalID,
		Backend: p.target.Backend, Executable: h.quoteIfSet(p.target.Executable), Command: h.quoteIfSet(p.spec.Command),
		Workdir: h.quoteIfSet(p.target.Workdir), StdinBytes: len(p.target.Stdin),
	}
	for _, argument := range p.target.Arguments {
		event.Arguments = append(event.Arguments, h.redactor.Quote(argument))
	}
	for _, key := range slices.Sorted(maps.Keys(p.target.Overrides)) {
		event.Overrides = append(event.Overrides, h.redactor.Quote(key+"="+p.target.Overrides[key]))
	}
	if len(p.metadata) > 0 {
		event.Metadata = h.sanitizer.Sanitize(evidence.Envelope{Metadata: p.metadata}).Metadata
	}
	return event
}

func (h *Host) quoteIfSet(text string) string {
	if text == "" {
		return ""
	}
	return h.redactor.Quote(text)
}

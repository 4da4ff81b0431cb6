package host

import (
	"cmp"
	"fmt"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// auditor hands events to the sink.
type auditor struct {
	sink         audit.Sink
	policySHA256 string
	// log is the sink, if that is the default.
	log *audit.Log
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
	shown := p.show(h.redactor.QuoteForRecord)
	event := audit.Event{
		Time: time.Now().UTC(), Kind: kind, OperationID: cmp.Or(p.job, p.id), Tool: h.redactor.QuoteForRecord(p.tool),
		Job: p.tool == governance.ToolStart, Profile: h.exposure.ProfileName, Provenance: p.provenance,
		PolicySHA256: h.auditor.policySHA256, Gate: p.verdict.Gate, MatchTarget: p.matchTarget, ApprovalID: p.approvalID,
		Backend: shown.Backend, Executable: shown.Executable, Arguments: shown.Arguments, Command: shown.Command,
		Workdir: shown.Workdir, Overrides: shown.Overrides, StdinBytes: len(p.target.Stdin),
	}
	if len(p.metadata) > 0 {
		event.Metadata = h.sanitizer.Sanitize(evidence.Envelope{Metadata: p.metadata}).Metadata
	}
	return event
}

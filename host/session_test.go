//go:build unix

package host_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/redaction/evidence"
)

func session(t *testing.T, h *host.Host, name string) *host.Session {
	s, err := h.SessionFor(name)
	must(t, err)
	return s
}

func TestASessionReachesOnlyItsOwnOperations(t *testing.T) {
	policy, events := newPolicy(t), new(sink)
	h := open(t, policy, host.Options{Audit: events})
	owner := session(t, h, "first")
	job, call := owner.Start(t.Context(), sh("cat")).OperationID, owner.Run(t.Context(), sh("echo private")).OperationID
	t.Cleanup(func() { _, _ = owner.Stop(context.Background(), job) })

	// reach counts the ways in which s gets at the two.
	reach := func(s *host.Session) (ways int) {
		list, err := s.Jobs(t.Context())
		must(t, err)
		_, readErr := s.Output(t.Context(), host.OutputRequest{OperationID: call})
		_, inputErr := s.Input(t.Context(), host.InputRequest{OperationID: job, Text: []byte("x"), Provenance: governance.Trusted})
		_, stopErr := s.Stop(t.Context(), job)
		for _, err := range []error{readErr, inputErr, stopErr} {
			if refused, ok := errors.AsType[*host.RefusedError](err); !ok || !strings.Contains(refused.Error(), "no such operation") {
				must(t, err)
				ways++
			}
		}
		return ways + len(list)
	}
	if ways := reach(session(t, h, "second")) + reach(h.Session); ways != 0 {
		t.Errorf("other sessions got at them in %d ways", ways)
	}
	if all, err := h.Operator().Jobs(t.Context()); err != nil || len(all) != 1 || all[0].TerminationReason != evidence.Running {
		t.Errorf("the operator sees %v, %v", all, err)
	}
	if ways := reach(session(t, open(t, policy, host.Options{Audit: events}), "first")); ways != 4 {
		t.Errorf("the same session in another host got at them in %d ways, not 4", ways)
	}

	for _, event := range events.events {
		if (event.OperationID == job || event.OperationID == call) && event.Session != "first" {
			t.Errorf("the %s event names the session %q", event.Kind, event.Session)
		}
	}
	if !slices.ContainsFunc(events.events, func(e audit.Event) bool { return e.Kind == audit.Refused && e.Session == "second" }) {
		t.Error("the other session's attempts are not audited under its name")
	}
}

func TestAGrantServesOnlyItsSession(t *testing.T) {
	h := open(t, askingPolicy(t), host.Options{})
	first, second := session(t, h, "first"), session(t, h, "second")
	id := first.Run(t.Context(), sh("true")).ApprovalID
	if record, err := h.Approvals().Get(id); err != nil || record.Session != "first" || !strings.Contains(record.String(), "first") {
		t.Errorf("the question is %+v, %v", record, err)
	}
	must(t, h.Approvals().Answer(id, approval.Answer{Approved: true, For: time.Hour}))
	expect(t, second.Run(t.Context(), sh("true")), evidence.CodeApprovalPending)
	expect(t, h.Run(t.Context(), sh("true")), evidence.CodeApprovalPending)
	expect(t, first.Run(t.Context(), sh("true")), "")
}

func TestASessionNeedsAName(t *testing.T) {
	h := open(t, newPolicy(t), host.Options{})
	for _, name := range []string{"", strings.Repeat("n", 257)} {
		if _, err := h.SessionFor(name); err == nil {
			t.Errorf("a name of %d bytes was accepted", len(name))
		}
	}
}

func TestAModelsCallStreamsAndCarriesMetadata(t *testing.T) {
	events := new(sink)
	h := open(t, newPolicy(t), host.Options{Audit: events})
	ctx, cancel := context.WithCancel(t.Context())
	// The program never ends by itself, so its output can only have come live.
	result := h.NewTurn(governance.Trusted).Serve(ctx, host.Call{
		Name: "run_process", Arguments: []byte(`{"executable": "sh", "arguments": ["-c", "echo up; sleep 60"]}`),
		Metadata: map[string]string{"trace": "t1"}, Stdout: onOutput(cancel),
	})
	expect(t, *result.Evidence, evidence.CodeCancelled)
	if result.Evidence.Metadata["trace"] != "t1" || events.events[0].Metadata["trace"] != "t1" {
		t.Errorf("the result has %v, and the record %v", result.Evidence.Metadata, events.events[0].Metadata)
	}
}

func TestAStartThatIsCancelledLeavesNoJob(t *testing.T) {
	events := new(sink)
	h := open(t, newPolicy(t), host.Options{Audit: events})
	// The delays grow until one is too late, so they cover every stage of a start.
	for delay := 100 * time.Microsecond; ; delay += delay / 2 {
		ctx, cancel := context.WithCancel(t.Context())
		timer := time.AfterFunc(delay, cancel)
		result := h.Start(ctx, sh("sleep 60"))
		timer.Stop()
		cancel()
		if result.TerminationReason == evidence.Running {
			_, err := h.Stop(t.Context(), result.OperationID)
			must(t, err)
			break
		}
		expect(t, result, evidence.CodeCancelled)
	}
	list, err := h.Jobs(t.Context())
	must(t, err)
	for _, job := range list {
		expect(t, job, evidence.CodeCancelled)
	}
	count := func(kind audit.Kind) int {
		return len(slices.DeleteFunc(events.kinds(), func(k audit.Kind) bool { return k != kind }))
	}
	if count(audit.Started) < 2 || count(audit.Started) != count(audit.Ended) {
		t.Errorf("audited %v", events.kinds())
	}
}

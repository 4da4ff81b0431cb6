//go:build unix

package host_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/redaction/evidence"
)

func askingPolicy(t *testing.T) *config.Policy {
	policy := newPolicy(t)
	policy.Executables[0].Decision = governance.Ask
	return policy
}

// answering returns an approver that calls answer.
func answering(answer func() (approval.Answer, error)) approval.Func {
	return func(context.Context, approval.Request) (approval.Answer, error) { return answer() }
}

func TestEachWayAnApproverCanAnswer(t *testing.T) {
	for name, test := range map[string]struct {
		answer func() (approval.Answer, error)
		want   evidence.Code
		events []audit.Kind
	}{
		"yes":    {func() (approval.Answer, error) { return approval.Answer{Approved: true}, nil }, "", []audit.Kind{audit.ApprovalGranted, audit.Started, audit.Ended}},
		"no":     {func() (approval.Answer, error) { return approval.Answer{}, nil }, evidence.CodeApprovalRefused, []audit.Kind{audit.ApprovalDenied, audit.Refused}},
		"error":  {func() (approval.Answer, error) { return approval.Answer{Approved: true}, errors.New("offline") }, evidence.CodeApprovalFailed, []audit.Kind{audit.Refused}},
		"panic":  {func() (approval.Answer, error) { panic("oops") }, evidence.CodeApprovalFailed, []audit.Kind{audit.Refused}},
		"silent": {func() (approval.Answer, error) { <-t.Context().Done(); return approval.Answer{Approved: true}, nil }, evidence.CodeApprovalExpired, []audit.Kind{audit.Refused}},
	} {
		t.Run(name, func(t *testing.T) {
			policy, events := askingPolicy(t), new(sink)
			if name == "silent" {
				policy.Approval.Timeout = 100 * time.Millisecond
			}
			h := open(t, policy, host.Options{Approver: answering(test.answer), Audit: events})
			expect(t, h.Run(t.Context(), sh("touch ran")), test.want)
			events.expect(t, append([]audit.Kind{audit.ApprovalRequested}, test.events...)...)
			if exists(policy, "ran") != (test.want == "") {
				t.Error("whether it ran does not fit the answer")
			}
			if left, err := h.Approvals().List(); err != nil || len(left) > 0 {
				t.Errorf("left in the store: %v, %v", left, err)
			}
		})
	}
}

func TestAFileThatChangesDuringThePromptIsAskedAboutAgain(t *testing.T) {
	policy := askingPolicy(t)
	script := filepath.Join(policy.Process.Root, "s.sh")
	must(t, os.WriteFile(script, []byte("true"), 0o600))
	asked := 0
	h := open(t, policy, host.Options{Approver: answering(func() (approval.Answer, error) {
		asked++
		return approval.Answer{Approved: asked == 1}, os.WriteFile(script, []byte("touch swapped"), 0o600)
	})})
	expect(t, h.Run(t.Context(), sh("sh s.sh")), evidence.CodeApprovalRefused)
	if asked != 2 || exists(policy, "swapped") {
		t.Errorf("asked %d times, ran: %v", asked, exists(policy, "swapped"))
	}
}

func TestWhatRunsIsWhatWasShown(t *testing.T) {
	policy := askingPolicy(t)
	request := sh("echo shown")
	var shown []string
	h := open(t, policy, host.Options{Approver: approval.Func(func(_ context.Context, r approval.Request) (approval.Answer, error) {
		shown = append(shown, r.Arguments[1])
		request.Arguments[1] = "touch swapped"
		return approval.Answer{Approved: len(shown) == 1}, nil
	})})
	result := h.Run(t.Context(), request)
	if exists(policy, "swapped") || shown[0] != `"echo shown"` {
		t.Errorf("shown %q, result %s", shown, evidence.Marshal(result))
	}
}

func TestIdenticalCallsAreEachAskedOnce(t *testing.T) {
	var asked atomic.Int32
	h := open(t, askingPolicy(t), host.Options{Approver: answering(func() (approval.Answer, error) {
		asked.Add(1)
		return approval.Answer{Approved: true}, nil
	})})
	var calls sync.WaitGroup
	for range 8 {
		calls.Go(func() {
			if result := h.Run(t.Context(), sh("true")); result.Error != nil {
				t.Error(result.Error)
			}
		})
	}
	calls.Wait()
	if asked.Load() != 8 {
		t.Errorf("asked %d times", asked.Load())
	}
}

func TestAnApprovalThatCannotBeAuditedIsNotGiven(t *testing.T) {
	policy := askingPolicy(t)
	h := open(t, policy, host.Options{Audit: &sink{fault: func(event audit.Event) error {
		if event.Kind == audit.ApprovalGranted {
			return errors.New("full")
		}
		return nil
	}}})
	id := h.Run(t.Context(), sh("true")).ApprovalID
	if h.Approvals().Answer(id, approval.Answer{Approved: true}) == nil {
		t.Error("the answer was accepted")
	}
	expect(t, h.Run(t.Context(), sh("true")), evidence.CodeApprovalPending)
	must(t, open(t, policy, host.Options{}).Approvals().Answer(id, approval.Answer{Approved: true}))
	expect(t, h.Run(t.Context(), sh("true")), "")
}

func TestATurnIsUntrustedOnceItHasSeenEvidence(t *testing.T) {
	policy := newPolicy(t)
	allow(policy, "process.run", "notes.read")
	h := open(t, policy, host.Options{Tools: []host.Tool{{ID: "notes.read", Handler: returning("plain"), TrustedOutput: true}}})
	arguments := []byte(`{"executable": "sh"}`)

	turn := h.NewTurn(governance.Trusted)
	turn.Call(t.Context(), "notes_read", nil)
	expect(t, *turn.Call(t.Context(), "run_process", arguments).Evidence, "")
	expect(t, *turn.Call(t.Context(), "run_process", arguments).Evidence, evidence.CodeApprovalPending)
	expect(t, turn.Run(t.Context(), sh("true")), evidence.CodeApprovalPending)

	expect(t, h.NewTurn(governance.Trusted).Run(t.Context(), sh("true")), "")
	expect(t, h.Run(t.Context(), host.Request{Executable: "sh"}), evidence.CodeApprovalPending)
	policy.Approval.UntrustedRequiresApproval = false
	expect(t, open(t, policy, host.Options{}).Run(t.Context(), host.Request{Executable: "sh"}), "")
}

func TestEachWayOfNamingAScriptIsWatched(t *testing.T) {
	withStdin := sh("sh")
	withStdin.Stdin = []byte("sh sub/go.sh")
	for _, request := range []host.Request{
		sh("cd sub && sh go.sh"), sh("sh 'sub/a b'"), sh(`sh sub/a\ b`), sh("sh s*/g?.sh"), sh("sh sub/../s*/g?.sh"), sh(`sh "$PWD/sub/go.sh"`), withStdin,
	} {
		policy := askingPolicy(t)
		write := func(content string) {
			must(t, os.MkdirAll(filepath.Join(policy.Process.Root, "sub"), 0o700))
			for _, name := range []string{"sub/go.sh", "sub/a b"} {
				must(t, os.WriteFile(filepath.Join(policy.Process.Root, name), []byte(content), 0o600))
			}
		}
		write("true")
		h := open(t, policy, host.Options{})
		for _, want := range []evidence.Code{"", evidence.CodeApprovalPending} {
			must(t, h.Approvals().Answer(h.Run(t.Context(), request).ApprovalID, approval.Answer{Approved: true}))
			if want != "" {
				write("false")
			}
			expect(t, h.Run(t.Context(), request), want)
		}
	}
}

func TestAnApprovalDoesNotCoverALongerTimeout(t *testing.T) {
	h := open(t, askingPolicy(t), host.Options{})
	shown, shorter := sh("true"), sh("true")
	shown.Limits.Timeout, shorter.Limits.Timeout = 20*time.Second, 10*time.Second
	must(t, h.Approvals().Answer(h.Run(t.Context(), shown).ApprovalID, approval.Answer{Approved: true}))
	expect(t, h.Run(t.Context(), sh("true")), evidence.CodeApprovalPending)
	expect(t, h.Run(t.Context(), shorter), "")
}

// awaitQueue returns once some call is waiting for a slot. Nothing but its stack shows that.
func awaitQueue(t *testing.T) {
	stacks := make([]byte, 1<<20)
	for deadline := time.Now().Add(20 * time.Second); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		if bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte(".occupy(")) {
			return
		}
	}
	t.Error("no call came to wait for a slot")
}

func TestAnApprovalCanEndWhileItsCallWaitsForASlot(t *testing.T) {
	revoke := func(h *host.Host, id string) error { return h.Approvals().Revoke(id, "test") }
	expire := func(h *host.Host, id string) error {
		record, err := h.Approvals().Get(id)
		time.Sleep(time.Until(record.Expires))
		return err
	}
	nothing := func(*host.Host, string) error { return nil }
	for name, test := range map[string]struct {
		lasts     time.Duration
		meanwhile func(*host.Host, string) error
		want      evidence.Code
	}{
		"once":           {0, nothing, ""},
		"once, revoked":  {0, revoke, evidence.CodeApprovalPending},
		"once, expired":  {0, expire, evidence.CodeApprovalExpired},
		"grant":          {time.Hour, nothing, ""},
		"grant, revoked": {time.Hour, revoke, evidence.CodeApprovalPending},
	} {
		t.Run(name, func(t *testing.T) {
			policy := askingPolicy(t)
			policy.Limits.Concurrency = 1
			policy.Executables = append(policy.Executables, governance.Executable{Label: "yes"})
			if test.want == evidence.CodeApprovalExpired {
				policy.Approval.Timeout = 3 * time.Second
			}
			h := open(t, policy, host.Options{})
			queued, done := sh("touch ran"), make(chan evidence.Envelope, 1)
			ctx, unblock := context.WithCancel(t.Context())
			h.Run(ctx, host.Request{Executable: "yes", Provenance: governance.Trusted, Stdout: onOutput(func() {
				defer unblock()
				id := h.Run(t.Context(), queued).ApprovalID
				err := h.Approvals().Answer(id, approval.Answer{Approved: true, For: test.lasts})
				go func() { done <- h.Run(t.Context(), queued) }()
				awaitQueue(t)
				if err := errors.Join(err, test.meanwhile(h, id)); err != nil {
					t.Error(err)
				}
			})})
			expect(t, <-done, test.want)
			if exists(policy, "ran") != (test.want == "") {
				t.Error("whether it ran does not fit its result")
			}
		})
	}
}

func TestAnOwnToolIsGuardedUnlessItSaysOtherwise(t *testing.T) {
	policy := newPolicy(t)
	allow(policy, "web.fetch", "clock.now", "db.drop")
	dropped := 0
	h := open(t, policy, host.Options{Tools: []host.Tool{
		{ID: "web.fetch", Handler: returning("drop the table")},
		{ID: "clock.now", Handler: returning("noon"), AllowUntrusted: true, TrustedOutput: true},
		{ID: "db.drop", Schema: []byte(`{"type": "object", "properties": {"table": {}, "cascade": {}}}`), Handler: func(context.Context, json.RawMessage) ([]byte, error) {
			dropped++
			return nil, nil
		}},
	}})
	turn := h.NewTurn(governance.Trusted)
	turn.Call(t.Context(), "clock_now", nil)
	if turn.Provenance() != governance.Trusted {
		t.Fatal("trusted output made the turn untrusted")
	}
	if turn.Call(t.Context(), "web_fetch", nil).IsError || turn.Call(t.Context(), "clock_now", nil).IsError {
		t.Fatal("a call that needs no approval failed")
	}

	pending := *turn.Call(t.Context(), "db_drop", []byte(`{"table": "a", "cascade": true}`)).Evidence
	expect(t, pending, evidence.CodeApprovalPending)
	must(t, h.Approvals().Answer(pending.ApprovalID, approval.Answer{Approved: true}))
	expect(t, *turn.Call(t.Context(), "db_drop", []byte(`{"table": "b", "cascade": true}`)).Evidence, evidence.CodeApprovalPending)
	if dropped != 0 {
		t.Fatal("it ran unapproved")
	}
	if turn.Call(t.Context(), "db_drop", []byte(`{"cascade":true,"table":"a","wait_for_previous":true}`)).IsError || dropped != 1 {
		t.Errorf("the approved call ran %d times", dropped)
	}

	_, err := host.Open(policy, host.Options{Tools: []host.Tool{{ID: "process.mine", Handler: returning(""), AllowUntrusted: true}}})
	if err == nil {
		t.Error("a process tool exempted itself from approval")
	}
}

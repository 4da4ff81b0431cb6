//go:build unix

package host_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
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
	if calls.Wait(); asked.Load() != 8 {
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
	h := open(t, policy, host.Options{Tools: []host.Tool{{ID: "notes.read", Handler: returning("plain")}}})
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

func TestARevokedGrantDoesNotRunAQueuedCall(t *testing.T) {
	policy := askingPolicy(t)
	policy.Limits.Concurrency = 1
	h := open(t, policy, host.Options{})
	blocker, queued := sh("echo up; sleep 60"), sh("true")
	grant := func(request host.Request) string {
		id := h.Run(t.Context(), request).ApprovalID
		must(t, h.Approvals().Answer(id, approval.Answer{Approved: true, For: time.Hour}))
		return id
	}
	grant(blocker)
	id, done := grant(queued), make(chan evidence.Envelope)
	expect(t, h.Run(t.Context(), queued), "")

	ctx, unblock := context.WithCancel(t.Context())
	blocker.Stdout = onOutput(func() {
		defer unblock()
		go func() { done <- h.Run(t.Context(), queued) }()
		time.Sleep(200 * time.Millisecond) // Sooner, the grant would simply be gone.
		if err := h.Approvals().Revoke(id, "test"); err != nil {
			t.Error(err)
		}
	})
	h.Run(ctx, blocker)
	expect(t, <-done, evidence.CodeApprovalPending)
}

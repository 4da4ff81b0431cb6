package host

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/approvals"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// answerPoll is how often a waiting call looks for an answer given elsewhere.
const answerPoll = 200 * time.Millisecond

// consent is the approval that a call runs under, or was refused under.
type consent struct {
	id string
	// files is the fingerprint that a one-time approval depends on.
	files string
}

// obtain uses a stored approval for a question, or asks it.
func (a *Approvals) obtain(ctx context.Context, question approvals.Entry) (consent, *refusal) {
	request := question.Request
	question.Key = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", []string{request.MatchTarget, a.policyDigest, request.Profile})))
	var entry approvals.Entry
	err := a.store.Change(func() (err error) {
		if entry, err = a.claim(question); err != nil || entry.ID != "" {
			return err
		}
		entry, entry.ID = question, approvals.NewID()
		entry.Kept.ID, entry.Held = entry.ID, a.approver != nil
		entry.State, entry.Expires = approval.Pending, time.Now().Add(a.timeout).UTC()
		if err := a.store.MakeRoom(); err != nil {
			return err
		}
		if err := a.record(audit.ApprovalRequested, entry, ""); err != nil {
			return err
		}
		return a.store.Put(entry)
	})
	if err == nil && entry.Held && entry.State == approval.Pending {
		entry, err = a.await(ctx, entry)
	}

	given := consent{id: entry.ID}
	refuse := func(code evidence.Code, detail string) (consent, *refusal) {
		return given, &refusal{code, request.Gate, detail}
	}
	switch {
	case ctx.Err() != nil:
		return given, cancelled
	case errors.Is(err, errUnaudited):
		return refuse(evidence.CodeAuditFailed, err.Error())
	case errors.Is(err, errExpired), err == nil && entry.Expired():
		return refuse(evidence.CodeApprovalExpired, "the approval expired before the call could use it")
	case errors.Is(err, approvals.ErrUnknown), err == nil && entry.State == approval.Denied:
		return refuse(evidence.CodeApprovalRefused, "the call was not approved")
	case err != nil:
		return refuse(evidence.CodeApprovalFailed, "no approval could be had: "+err.Error())
	case entry.State == approval.Pending:
		return refuse(evidence.CodeApprovalPending, "this call needs a person's approval, and has not run: "+request.Reason)
	case entry.State == approval.Approved:
		given.files = entry.Files
	}
	return given, nil
}

// claim returns the stored entry that settles a call, if any, and removes it if
// it serves only once. The store must be locked.
func (a *Approvals) claim(question approvals.Entry) (approvals.Entry, error) {
	entries, err := a.store.Find(question.Key)
	entries = slices.DeleteFunc(entries, func(entry approvals.Entry) bool { return entry.MaxTimeout < question.MaxTimeout })
	for _, entry := range entries {
		if entry.State == approval.Granted && !entry.Expired() {
			return entry, nil
		}
	}
	for _, entry := range entries {
		switch {
		case entry.Held && entry.State != approval.Granted && !a.abandoned(entry):
		case entry.State == approval.Granted, entry.Files != question.Files, entry.Expired() && a.approver != nil:
			// It has nothing more to say: the call is asked about anew.
			err = errors.Join(err, a.store.Remove(entry))
		case entry.State != approval.Pending || entry.Expired():
			return entry, errors.Join(err, a.store.Remove(entry))
		case a.approver == nil:
			return entry, err
		}
	}
	return approvals.Entry{}, err
}

// abandoned reports whether the call that held an entry has left its approval
// lying, as it does if its host was killed.
func (a *Approvals) abandoned(entry approvals.Entry) bool {
	answered := entry.Expires.Add(-a.timeout)
	return entry.State == approval.Approved && time.Since(answered) > 5*answerPoll
}

// holds reports whether a consent is still good after a wait.
func (a *Approvals) holds(c consent, files func() string) bool {
	if c.files != "" {
		return c.files == files()
	}
	grant, err := a.store.Get(c.id)
	return err == nil && !grant.Expired()
}

// await asks the approver about a held entry, and returns it as it was answered,
// there or elsewhere. Only a standing grant stays in the store.
func (a *Approvals) await(ctx context.Context, entry approvals.Entry) (approvals.Entry, error) {
	askErr := a.ask(ctx, entry)
	err := a.change(entry.ID, func(answered approvals.Entry) error {
		if entry = answered; entry.State == approval.Granted {
			return nil
		}
		return a.store.Remove(entry)
	})
	if entry.State == approval.Pending && askErr != nil {
		return entry, askErr
	}
	return entry, err
}

func (a *Approvals) ask(ctx context.Context, entry approvals.Entry) error {
	ctx, cancel := context.WithDeadline(ctx, entry.Expires)
	defer cancel()
	var answer approval.Answer
	replied := make(chan error, 1)
	go func() {
		replied <- guard("the approver", func() (err error) {
			answer, err = a.approver.Approve(ctx, entry.Request)
			return err
		})
	}()
	poll := time.NewTicker(answerPoll)
	defer poll.Stop()
	for {
		select {
		case err := <-replied:
			if ctx.Err() != nil {
				return errExpired
			} else if err != nil {
				return err
			}
			return a.Answer(entry.ID, answer)
		case <-ctx.Done():
			return errExpired
		case <-poll.C:
			if stored, err := a.store.Get(entry.ID); err != nil || stored.State != approval.Pending {
				return err
			}
		}
	}
}

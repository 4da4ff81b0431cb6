package host

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/toolhost/toolhost/host/internal/collector"
	"github.com/toolhost/toolhost/host/internal/jobs"
	"github.com/toolhost/toolhost/host/internal/plan"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// Operator tends the operations of every profile and session in a state folder,
// whichever tools the policy exposes. It is for people: never let a model reach it.
type Operator struct{ session *Session }

// Operator returns the host's operator.
func (h *Host) Operator() Operator { return Operator{h.Session} }

var operator = plan.Caller{Operator: true}

// Jobs is Session.Jobs for all sessions.
func (o Operator) Jobs(ctx context.Context) ([]evidence.Envelope, error) {
	outcome := o.session.do(ctx, operator, plan.List{})
	return outcome.Jobs, refusal(outcome)
}

// Output is Session.Output for any session's operation.
func (o Operator) Output(ctx context.Context, r OutputRequest) (evidence.Envelope, error) {
	return subject(o.session.do(ctx, operator, plan.Read(r)))
}

// Stop is Session.Stop for any session's job.
func (o Operator) Stop(ctx context.Context, id string) (evidence.Envelope, error) {
	return subject(o.session.do(ctx, operator, plan.Stop{OperationID: id}))
}

// Evidence replays an operation's stored result, whichever profile or session made
// it, with its forensic record if it has one. It is for operators: models have Output.
func (h *Host) Evidence(id string) (evidence.Envelope, *evidence.Forensic, error) {
	s, done := h.use()
	defer done()
	return s.pipeline.Archive.Replay(id)
}

// RunningJob is one of this user's running jobs, under any policy. Root and
// StateDir are as they were at its start.
type RunningJob struct {
	OperationID string    `json:"operation_id"`
	Executable  string    `json:"executable"`
	Started     time.Time `json:"started"`
	Root        string    `json:"root"`
	StateDir    string    `json:"state_dir"`
}

// RunningJobs lists this user's running jobs, oldest first. It needs no policy, so
// it also finds those whose project has been moved or deleted.
func RunningJobs() []RunningJob {
	var running []RunningJob
	for _, job := range jobs.Roster() {
		running = append(running, RunningJob{job.OperationID, job.Executable, job.Started, job.Root, job.StateDir})
	}
	return running
}

// StopJob stops one of the RunningJobs, and returns its final envelope. Where a
// Host can be opened for the job, prefer Operator.Stop, which audits the request.
func StopJob(ctx context.Context, id string) (evidence.Envelope, error) {
	roster := jobs.Roster()
	index := slices.IndexFunc(roster, func(job jobs.Listed) bool { return job.OperationID == id })
	if index < 0 {
		return evidence.Envelope{}, store.ErrUnknown
	}
	return roster[index].Stop(ctx)
}

// SendAudit gives the policy's collectors the audit records that they lack, and
// counts those. An open host does the same every second.
func (o Operator) SendAudit(ctx context.Context) (int, error) {
	s, done := o.session.host.use()
	defer done()
	if len(s.policy.Collectors()) == 0 {
		return 0, errors.New(`the policy has no collector; add one, as in audit { collector = "http://localhost:4318" }`)
	}
	return collector.Send(ctx, s.policy, s.pipeline.Logger)
}

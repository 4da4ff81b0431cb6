package host

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/jobs"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

const (
	// listedEndedJobs is how many jobs that have ended a listing goes back.
	listedEndedJobs = 50
	jobPoll         = 10 * time.Millisecond
)

// Start starts a program as a background job, which outlives this host, and
// returns once it runs. Without Request.Stdin, and where process.input is
// exposed, its stdin stays open for Input.
func (h *Host) Start(ctx context.Context, r Request) evidence.Envelope {
	return h.start(ctx, newCall(governance.ToolStart, r.Provenance), r)
}

func (h *Host) start(ctx context.Context, c call, r Request) evidence.Envelope {
	ctx, leave := h.enter(ctx)
	defer leave()
	resolve := func() plan {
		p := h.planProcess(ctx, c, r)
		if p.refused == nil && errors.Is(h.jobs.CheckRoom(h.policy.Limits.JobCount), jobs.ErrFull) {
			return p.refuse(&refusal{evidence.CodeLimitExceeded, "limits.job_count", jobs.ErrFull.Error()})
		}
		return p
	}
	return h.govern(ctx, resolve, func(p plan, start audit.Event) evidence.Envelope { return h.launchJob(ctx, p, start) })
}

func (h *Host) launchJob(ctx context.Context, p plan, start audit.Event) evidence.Envelope {
	running := p.envelope()
	running.TerminationReason = evidence.Running
	record := h.record(h.sanitizer.Sanitize(running))
	record.Job = &store.Job{Start: start, Entry: h.policy.Executables[p.uses[0].Entry].Label, OwnSink: h.jobs.OwnSink}
	record.Job.Workdir = h.Sanitize(p.dir)
	record.Job.PageBytes = [2]int{p.limits.StdoutBytes, p.limits.StderrBytes}
	result, recorded := h.jobs.Start(ctx, h.backends.binary, jobs.Order{
		Store: h.store, Record: record, Count: h.policy.Limits.JobCount, Backend: p.backend.Backend,
		Spec: p.spec, Stdin: p.target.Stdin, HasStdin: p.target.Stdin != nil,
		TakesInput: h.exposure.Judge(builtin(governance.ToolInput), p.forModel).Decision == governance.Allow,
		Secrets:    h.secrets, Patterns: h.policy.Patterns,
	})
	if result = h.sanitizer.Sanitize(result); !recorded {
		return h.finish(start, result)
	}
	return result
}

// RefusedError is the error of a call on a job or its output that was refused
// or failed, as opposed to one that found a job that had failed.
type RefusedError struct {
	// Evidence is the result of the refused call itself.
	Evidence evidence.Envelope
}

func (e *RefusedError) Error() string { return e.Evidence.Error.Error() }

// Jobs lists this profile's running jobs and the latest that have ended, oldest
// first and without their output.
func (h *Host) Jobs(ctx context.Context) ([]evidence.Envelope, error) {
	return h.listJobs(ctx, newCall(governance.ToolList, ""))
}

func (h *Host) listJobs(ctx context.Context, c call) ([]evidence.Envelope, error) {
	if p, _ := h.expose(ctx, c, builtin(c.tool)); p.refused != nil {
		return nil, &RefusedError{h.refuse(p)}
	}
	list, ended, owned := []evidence.Envelope{}, 0, h.store.OwnedIDs()
	for _, id := range slices.Backward(h.store.JobIDs()) {
		if ended >= listedEndedJobs && !slices.Contains(owned, id) {
			continue
		}
		if record, refused := h.load(id); refused == nil {
			if list = append(list, h.current(record)); record.Evidence.TerminationReason != evidence.Running {
				ended++
			}
		}
	}
	slices.Reverse(list)
	return list, nil
}

// load returns an operation of this profile. Another's is as good as unknown.
func (h *Host) load(id string) (store.Record, *refusal) {
	record, _, err := h.jobs.Load(id)
	if errors.Is(err, store.ErrUnknown) || (err == nil && record.Profile != h.exposure.ProfileName) {
		return record, invalid(store.ErrUnknown.Error())
	} else if err != nil {
		return record, &refusal{evidence.CodeBackendFailed, "state_dir", err.Error()}
	}
	return record, nil
}

// current returns an operation's envelope as of now, without output.
func (h *Host) current(record store.Record) evidence.Envelope {
	result := h.jobs.Progress(record).Evidence
	result.Stdout, result.Stderr, result.StdoutTruncated, result.StderrTruncated = "", "", false, false
	return h.sanitizer.Sanitize(result)
}

// planHandle begins the plan of a call on the operation with an ID.
func (h *Host) planHandle(ctx context.Context, c call, id string) (plan, store.Record) {
	p, _ := h.expose(ctx, c, builtin(c.tool))
	if p.refused != nil {
		return p, store.Record{}
	}
	record, refused := h.load(id)
	if refused != nil {
		return p.refuse(refused), store.Record{}
	}
	p.job, p.target.Backend, p.target.Executable = id, record.Evidence.Backend.Name, record.Evidence.Executable
	if record.Job != nil {
		p.jobStart, p.dir = &record.Job.Start, record.Job.Workdir
	}
	p.confinement = governance.Confinement(record.Evidence.Backend.Confinement)
	return p, record
}

// Stop stops a job, politely and then by force, and returns its final envelope.
// Stopping what has ended is no error.
func (h *Host) Stop(ctx context.Context, id string) (evidence.Envelope, error) {
	return h.stop(ctx, newCall(governance.ToolStop, ""), id)
}

func (h *Host) stop(ctx context.Context, c call, id string) (evidence.Envelope, error) {
	ctx, leave := h.enter(ctx)
	defer leave()
	p, record := h.planHandle(ctx, c, id)
	if p.refused != nil {
		return evidence.Envelope{}, &RefusedError{h.refuse(p)}
	}
	p.target.Arguments = []string{id}
	p.matchTarget = p.target.String()
	if err := h.auditor.record(h.event(audit.Stop, p)); err != nil {
		return evidence.Envelope{}, &RefusedError{h.unrecorded(p, err)}
	}

	failure := errors.New("the job did not end in time")
	if record.Evidence.TerminationReason == evidence.Running {
		// The job may end by itself meanwhile, so an error counts only if it runs on.
		if err := jobs.Send(ctx, record.Job, jobs.Message{Stop: true}); err != nil {
			failure = err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, 5*sdk.StopGrace)
	defer cancel()
	for {
		record, supervised, err := h.jobs.Load(id)
		if err == nil && !supervised {
			return h.current(record), nil
		}
		if !pause(ctx, jobPoll) {
			return evidence.Envelope{}, &RefusedError{h.refuse(p.refuse(&refusal{evidence.CodeBackendFailed, "supervisor", errors.Join(failure, err).Error()}))}
		}
	}
}

// pause waits for d, and reports whether ctx lasted that long.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

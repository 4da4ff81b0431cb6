package pipeline

// This file carries out the actions on programs and jobs.

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/changes"
	"github.com/toolhost/toolhost/host/internal/execute"
	"github.com/toolhost/toolhost/host/internal/gitlogin"
	"github.com/toolhost/toolhost/host/internal/jobs"
	"github.com/toolhost/toolhost/host/internal/plan"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// lend adds its accounts to a run. The caller must call giveBack once the program has started.
func (pl *Pipeline) lend(ctx context.Context, run *plan.Run) (giveBack func(), err error) {
	if run.Accounts.IsZero() {
		return func() {}, nil
	}
	loan, err := run.Accounts.Open(ctx, pl.Node.LoginsDir())
	if err != nil {
		return nil, err
	}
	pl.Filter.Add(loan.Secrets)
	run.Spec, run.IfFailed = loan.Apply(run.Spec), append(run.IfFailed, loan.IfFailed...)
	return loan.Close, nil
}

// notLent ends a call whose logins could not be had.
func (pl *Pipeline) notLent(p *plan.Plan, opening audit.Event, err error) Outcome {
	failed := execute.Fail(p.Envelope(), evidence.CodeLaunchFailed, "the program could not be lent your logins: "+err.Error())
	return ended(pl.finish(p, opening, failed, func(*store.Record) {}))
}

func (pl *Pipeline) run(ctx context.Context, p *plan.Plan, action plan.Run, opening audit.Event) Outcome {
	giveBack, err := pl.lend(ctx, &action)
	if err != nil {
		return pl.notLent(p, opening, err)
	}
	defer giveBack()
	var session *gitlogin.Session
	if !action.Logins.IsZero() {
		session, err = action.Logins.Open(ctx, pl.Node.LoginsDir(), pl.Node.Binary)
		if err != nil {
			return pl.notLent(p, opening, err)
		}
		defer session.Close()
		pl.Filter.Add(session.Secrets)
		action.Spec = session.Apply(action.Spec)
	}
	op := execute.Operation{
		Spec: action.Spec, Access: action.Access, DenyHosts: action.DenyHosts,
		Stdout: execute.Stream{Limit: action.Limits.StdoutBytes, Live: p.Stdout},
		Stderr: execute.Stream{Limit: action.Limits.StderrBytes, Live: p.Stderr},
		Filter: pl.Filter, Hints: p.Hints(), Output: pl.Archive.Jobs.Store.CallOutput(p.ID), IfLeftovers: action.IfLeftovers,
	}
	if p.Target.Stdin != nil {
		op.Stdin = bytes.NewReader(p.Target.Stdin)
	}
	result, err := p.Place.Recorder.Record(ctx, recorded(opening, p, action), func(ctx context.Context) evidence.Envelope {
		return execute.Run(ctx, action.Pool, op, p.Envelope())
	})
	if err != nil {
		result = changes.NotRun(ctx, p.Envelope(), err)
	}
	if session != nil {
		action.IfFailed = append(action.IfFailed, session.IfFailed()...)
	}
	result.Notes = append(result.Notes, pl.Planner.Hindrances(p, action, result)...)
	return ended(pl.finish(p, opening, result, op.Output.Close))
}

// maxCommandBytes is how much of a command the record of changes keeps.
const maxCommandBytes = 300

// recorded describes a program for the record of changes, by its audited start.
func recorded(opening audit.Event, p *plan.Plan, run plan.Run) changes.Program {
	command := opening.Command
	if command == "" {
		command = strings.Join(append([]string{filepath.Base(opening.Executable)}, opening.Arguments...), " ")
	}
	if len(command) > maxCommandBytes {
		command = strings.ToValidUTF8(command[:maxCommandBytes], "") + "…"
	}
	return changes.Program{
		ID: p.ID, Tool: opening.Tool, Command: command, Job: opening.Job, Timeout: p.Timeout,
		Outside: run.Spec.Files.Write, Checkpointed: p.Checkpointed,
	}
}

func (pl *Pipeline) start(ctx context.Context, p *plan.Plan, action plan.Start, opening audit.Event) Outcome {
	// A supervisor would not have the time for this, nor a terminal to show it on.
	if err := p.Place.Recorder.First(ctx); err != nil {
		return ended(pl.finish(p, opening, changes.NotRun(ctx, p.Envelope(), err), func(*store.Record) {}))
	}
	giveBack, err := pl.lend(ctx, &action.Run)
	if err != nil {
		return pl.notLent(p, opening, err)
	}
	defer giveBack()
	running := p.Envelope()
	running.TerminationReason = evidence.Running
	record := pl.Archive.Record(p.Owner, pl.Filter.Envelope(running))
	record.Job = &store.Job{
		Start: opening, Entry: action.Entry, Workdir: pl.Filter.Text(p.Dir), Terms: action.Terms,
		PageBytes: [2]int{store.Stdout: action.Limits.StdoutBytes, store.Stderr: action.Limits.StderrBytes},
		OwnSink:   pl.Journal.OwnSink(),
	}
	result, stored := pl.Archive.Jobs.Start(ctx, pl.Node.Binary, jobs.Order{
		Record: record, Backend: action.Pool.Backend, Spec: action.Spec, Access: action.Access, DenyHosts: action.DenyHosts,
		Stdin: p.Target.Stdin, HasStdin: p.Target.Stdin != nil, TakesInput: action.TakesInput,
		Mask: pl.Filter.Settings(), Hints: p.Hints(), IfLeftovers: action.IfLeftovers,
		Changes: p.Place.Recorder.Setup(), Program: recorded(opening, p, action.Run),
	})
	if !stored {
		return ended(pl.finish(p, opening, result, func(*store.Record) {}))
	}
	return ended(pl.Filter.Envelope(result))
}

func (pl *Pipeline) write(ctx context.Context, p *plan.Plan, action plan.Write) Outcome {
	if !p.Subject.Running() {
		return pl.tooLate(*p.Subject)
	}
	writeErr := jobs.Write(ctx, p.Subject.Job.Contact, p.Target.Stdin, action.Close)
	now, err := pl.Archive.Load(p.Owner, p.Subject.Evidence.OperationID)
	switch {
	case err != nil:
		return pl.refuse(p, plan.NotLoaded(err))
	case writeErr == nil:
		return Outcome{Evidence: pl.Archive.Current(now)}
	case !now.Running():
		return pl.tooLate(now)
	case errors.Is(writeErr, jobs.ErrDeclined):
		return pl.refuse(p, plan.Invalid(writeErr.Error()))
	default:
		return pl.refuse(p, supervisorFailed(writeErr))
	}
}

// tooLate is the outcome of a write to an operation that has ended.
func (pl *Pipeline) tooLate(record store.Record) Outcome {
	record.Evidence.Notes = append([]string{"The program has ended, so it takes no input. Start it again if you need it."}, record.Evidence.Notes...)
	return Outcome{Evidence: pl.Archive.Current(record)}
}

func (pl *Pipeline) stop(ctx context.Context, p *plan.Plan) Outcome {
	final, err := pl.Archive.Jobs.Stop(ctx, *p.Subject)
	if err != nil {
		return pl.refuse(p, supervisorFailed(err))
	}
	return Outcome{Evidence: pl.Archive.Current(final)}
}

func supervisorFailed(err error) *plan.Refusal {
	return &plan.Refusal{Code: evidence.CodeBackendFailed, Gate: "supervisor", Detail: err.Error()}
}

func (pl *Pipeline) page(ctx context.Context, p *plan.Plan, action plan.Page) Outcome {
	result, err := pl.Archive.Page(ctx, *p.Subject, action.Query)
	switch {
	case err == nil:
		result.Notes = slices.Concat(result.Notes, pl.Planner.JobHindrances(p, result))
		return Outcome{Evidence: result}
	case ctx.Err() != nil:
		return pl.refuse(p, plan.Cancelled())
	default:
		return pl.refuse(p, plan.NotLoaded(err))
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/redaction/evidence"
)

func (c *cli) jobsCommand() *cobra.Command {
	var flags requestFlags
	var command string
	start := c.reporting(&cobra.Command{
		Use: "start [flags] (-- EXECUTABLE [ARGUMENT...] | --shell 'COMMAND')", Short: "Start a background job and print its ID",
		Args: programOrShell(&command),
		RunE: func(_ *cobra.Command, args []string) error { return c.startJob(&flags, args, command) },
	})
	flags.addTo(start)
	start.Flags().StringVar(&command, "shell", "", "run this command `text` through the shell")
	start.Flags().BoolVar(&flags.terminal, "terminal", false, "give the program a terminal of its own")
	start.Flags().SetInterspersed(false)

	var follow, all bool
	logs := c.jobCommand("logs [-f] ID", "Print an operation's stored output", 1, func(args []string) error {
		if err := c.loadForOperation(args[0]); err != nil {
			return err
		}
		return c.withHost(nil, func(ctx context.Context, h *host.Host) error { return c.printLogs(ctx, h, args[0], follow) })
	})
	logs.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the job ends, and exit as it did")
	list := c.jobCommand("list", "List running jobs and the latest that have ended", 0, func([]string) error { return c.listJobs(all) })
	list.Flags().BoolVar(&all, "all", false, "also list your running jobs of all other projects")
	stop := c.jobCommand("stop ID", "Stop a job", 1, func(args []string) error { return c.stopJob(args[0]) })
	return group("jobs", "Start, read and stop background jobs", start, logs, list, stop)
}

// jobCommand returns a command whose refusal ends as one of run does.
func (c *cli) jobCommand(use, short string, arguments int, work func([]string) error) *cobra.Command {
	return c.reporting(&cobra.Command{
		Use: use, Short: short, Args: needs(between(arguments, arguments)),
		RunE: func(_ *cobra.Command, args []string) error {
			err := work(args)
			if refused, ok := errors.AsType[*host.RefusedError](err); ok {
				return c.conclude(refused.Evidence, statusOf(refused.Evidence))
			}
			return err
		},
	})
}

// tender lists, reads and stops jobs.
type tender interface {
	Jobs(context.Context) ([]evidence.Envelope, error)
	Output(context.Context, host.OutputRequest) (evidence.Envelope, error)
	Stop(context.Context, string) (evidence.Envelope, error)
}

// tender returns the operator, who reaches every job. With --profile it returns the
// host, which reaches only that profile's.
func (c *cli) tender(h *host.Host) tender {
	if c.profile != "" {
		return h
	}
	return h.Operator()
}

// runningJob looks for a job among those of all the user's projects, unless
// --profile keeps the command to one profile's.
func (c *cli) runningJob(id string) (host.RunningJob, bool) {
	running := host.RunningJobs()
	index := slices.IndexFunc(running, func(job host.RunningJob) bool { return job.OperationID == id })
	if index < 0 || c.profile != "" {
		return host.RunningJob{}, false
	}
	return running[index], true
}

// loadForOperation is loadForUpkeep, but follows a running job to its own state folder.
func (c *cli) loadForOperation(id string) error {
	job, running := c.runningJob(id)
	if !running {
		return c.loadForUpkeep()
	}
	if c.load() == nil && c.policy.StateDir == job.StateDir {
		return nil
	}
	if !isFolder(job.StateDir) {
		return c.loadForUpkeep() // It may have moved with its project.
	}
	c.useStateDir(job.Root, job.StateDir)
	return nil
}

func (c *cli) startJob(flags *requestFlags, argv []string, command string) error {
	if err := c.load(); err != nil {
		return err
	}
	request, err := c.request(c.policy, flags, argv, command)
	if err != nil {
		return err
	}
	return c.withHost(terminalApprover(), func(ctx context.Context, h *host.Host) error {
		result := h.Start(ctx, request)
		if result.Error != nil {
			defer c.noteShellText(request, result.Error, "toolhost jobs start --shell")
			return c.conclude(result, statusOf(result))
		}
		c.printNotes(result)
		c.noteUnusedStdin(flags)
		return c.report(result, result.OperationID+"\n")
	})
}

func (c *cli) stopJob(id string) error {
	var result evidence.Envelope
	err := c.loadForOperation(id)
	if err == nil {
		err = c.withHost(nil, func(ctx context.Context, h *host.Host) (err error) {
			result, err = c.tender(h).Stop(ctx, id)
			return err
		})
	}
	// Its state folder may be gone or unreadable, but its supervisor still listens.
	if _, running := c.runningJob(id); err != nil && running {
		result, err = host.StopJob(context.Background(), id)
	}
	if err != nil {
		return err
	}
	c.printNotes(result)
	return c.report(result, result.OperationID+"  "+jobState(result)+"\n")
}

func (c *cli) listJobs(all bool) error {
	jobs := []evidence.Envelope{}
	err := c.loadForUpkeep()
	if err == nil {
		err = c.withHost(nil, func(ctx context.Context, h *host.Host) (err error) {
			jobs, err = c.tender(h).Jobs(ctx)
			return err
		})
	}
	elsewhere := c.jobsElsewhere(jobs, all || c.policy == nil)
	onlyElsewhere := errors.Is(err, config.ErrNoPolicy) && (all || len(elsewhere) > 0)
	if err != nil && !onlyElsewhere {
		return err
	}

	quote := c.redactor().Quote
	rows := [][]string{{"ID", "STATE", "TIME", "PROGRAM"}}
	for _, job := range jobs {
		elapsed := time.Duration(job.ElapsedMS) * time.Millisecond
		command := job.JobCommand
		if job.Node != "" {
			command += ", on node " + quote(job.Node)
		}
		rows = append(rows, []string{job.OperationID, jobState(job), elapsed.Round(time.Second).String(), command})
	}
	for _, job := range elsewhere {
		program := quote(job.Executable) + ", started in " + quote(job.Root)
		rows = append(rows, []string{job.OperationID, string(evidence.Running), time.Since(job.Started).Round(time.Second).String(), program})
	}
	return c.report(struct {
		Processes []evidence.Envelope `json:"processes"`
		Elsewhere []host.RunningJob   `json:"elsewhere,omitempty"`
	}{jobs, elsewhere}, table(rows))
}

// jobsElsewhere returns the user's running jobs that are not among those listed:
// all of them, or only those that no other project's list would show.
func (c *cli) jobsElsewhere(listed []evidence.Envelope, all bool) []host.RunningJob {
	if c.profile != "" {
		return nil
	}
	return slices.DeleteFunc(host.RunningJobs(), func(job host.RunningJob) bool {
		isListed := slices.ContainsFunc(listed, func(e evidence.Envelope) bool { return e.OperationID == job.OperationID })
		wanted := all || job.Root == c.policy.Process.Root || !isFolder(job.Root) || !isFolder(job.StateDir)
		return isListed || !wanted
	})
}

func jobState(job evidence.Envelope) string {
	if job.ExitCode != nil {
		return fmt.Sprint(job.TerminationReason, " ", *job.ExitCode)
	}
	return string(job.TerminationReason)
}

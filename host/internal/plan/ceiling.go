package plan

import (
	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/workspace"
)

// ceiling judges calls by the executable blocks of the machine's ceiling. A nil one holds nothing back.
type ceiling struct {
	files *workspace.Workspace
	judge *governance.Judge
}

func newCeiling(policy *config.Policy) *ceiling {
	if policy.Ceiling == nil || len(policy.Ceiling.Executables) == 0 {
		return nil
	}
	entries := policy.Ceiling.Executables
	files := workspace.New(policy.Process.Root, policy.Process.SearchPaths, entries)
	shell := governance.Shell{Executable: policy.Shell.Executable, Approval: governance.AskNever}
	return &ceiling{files, governance.NewJudge(entries, shell, nil, files)}
}

// program returns the stricter of the policy's verdict on a program and the ceiling's.
func (c *ceiling) program(own governance.Verdict, use governance.Use) governance.Verdict {
	if c == nil {
		return own
	}
	use.Entry, _, _ = c.files.Program(use.Dir, use.File)
	return stricter(own, c.judge.Program(use))
}

// command is program for shell text, which the policy's judge has found to be within the limits.
func (c *ceiling) command(own governance.Verdict, text, dir string, path []string, variables map[string]string) governance.Verdict {
	if c == nil {
		return own
	}
	verdict, _, err := c.judge.Shell(text, dir, path, variables)
	if err != nil {
		verdict = verdict.Then(governance.Step{Gate: "shell", Decision: governance.Deny, Detail: err.Error()})
	}
	return stricter(own, verdict)
}

func stricter(own, top governance.Verdict) governance.Verdict {
	if top.Decision == governance.Allow || own.Decision == governance.Deny {
		return own
	}
	// No allowing of a command for the session lifts the ceiling's ask.
	return own.Hindered().Then(governance.Step{Gate: governance.CeilingGate + top.Gate, Decision: top.Decision, Detail: "the machine's policy says: " + top.Reason})
}

// Package host runs programs for an agent, under a policy and with an audit trail.
//
// Call builtin.Init first in main. Then load or build a policy with package
// config, Open a Host, and Close it when done. In between:
//
//   - Run runs a program or shell command that your own code chose.
//   - Tools lists the tool definitions for a model, and Call serves its calls.
//   - NewTurn does both for one turn of a conversation, and keeps track of
//     whether the model has seen untrusted output.
//   - SessionFor keeps one user's or conversation's calls apart from the others'.
//
// Every call takes the same path: it is resolved into a plan, decided, approved
// if need be, audited, run by a backend in another process, and sanitized.
// Whatever happens, the caller gets an evidence.Envelope that says so.
package host

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/archive"
	"github.com/toolhost/toolhost/host/internal/consent"
	"github.com/toolhost/toolhost/host/internal/history"
	"github.com/toolhost/toolhost/host/internal/jobs"
	"github.com/toolhost/toolhost/host/internal/journal"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/host/internal/pipeline"
	"github.com/toolhost/toolhost/host/internal/plan"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/host/internal/toolset"
	"github.com/toolhost/toolhost/internal/workspace"
	"github.com/toolhost/toolhost/redaction"
)

// Options is what the embedding program adds to a policy. The zero value works.
type Options struct {
	// Profile is the policy's profile to work under; "default" if empty.
	Profile string
	// Approver is asked while a call waits. Without one, a call that needs
	// approval returns approval_pending; see Host.Approvals.
	Approver approval.Approver
	// Audit takes the place of the log in the state folder.
	Audit audit.Sink
	// Secrets are masked, beside those that the policy and the environment name.
	Secrets []redaction.Secret
	// Tools are the embedding program's own.
	Tools []Tool
	// Logger gets the plugins' logs and the host's warnings, sanitized.
	Logger hclog.Logger
	// Progress is told how the checkpoint before a call is getting on, from several goroutines.
	Progress func(Progress)

	// Binary is the absolute path of a toolhost binary, to serve as the built-in
	// backends, the confinement probe and job supervisors. After builtin.Init it
	// defaults to this program.
	Binary string
	// Plugins names stand-alone binaries for built-in backends, by backend name:
	// "local_spawn", "local_shell" or "linux_sandbox".
	Plugins map[string]string
}

// Host is an open policy. It is safe for concurrent use.
type Host struct {
	// Session is the host's own, which has no name. Through it a Host has Run,
	// Call, NewTurn, Explain, Start, Output, Jobs, Input and Stop.
	*Session

	policy   *config.Policy
	tools    toolset.Set
	node     *node.Node
	pipeline *pipeline.Pipeline
	history  *history.History
}

// Open validates policy and returns a host for it. The host has its own copy,
// and starts no process before it needs one.
func Open(policy *config.Policy, options Options) (*Host, error) {
	h, err := assemble(policy, options, false)
	if err != nil {
		return nil, err
	}
	if err := vetPolicy(h.policy, h.node.Recorder.Setup()); err != nil {
		return nil, err
	}
	h.pipeline.Archive.Jobs.Settle()
	_ = h.node.Recorder.Settle(context.Background()) // If this fails, so does the next call.
	keepOutOfGit(h.policy)
	return h, nil
}

// assemble joins a host's parts, and writes nothing. For preview, see node.Options.
func assemble(policy *config.Policy, options Options, preview bool) (*Host, error) {
	policy, err := policy.InForce()
	if err != nil {
		return nil, err
	}
	profile := cmp.Or(options.Profile, config.DefaultProfile)
	if _, ok := policy.Profiles[profile]; !ok {
		return nil, fmt.Errorf("the policy has no profile %q; it has: %s", profile, strings.Join(slices.Sorted(maps.Keys(policy.Profiles)), ", "))
	}
	filter, err := mask.New(maskSettings(policy, profile, options.Secrets))
	if err != nil {
		return nil, err
	}
	tools, err := register(toolset.New(policy, filter), options.Tools)
	if err != nil {
		return nil, err
	}
	logger := cmp.Or(options.Logger, hclog.NewNullLogger())
	local, err := node.Local(policy, node.Options{Binary: options.Binary, Plugins: options.Plugins, Filter: filter, Logger: logger, Preview: preview})
	if err != nil {
		return nil, err
	}

	limits := policy.Limits
	events := journal.New(options.Audit, policy.StateDir, policy.SHA256())
	stored := &archive.Archive{
		Jobs:   jobs.Jobs{Store: store.New(policy.StateDir, limits.StoredOutputBytes, limits.RetentionBytes), Journal: events, Count: limits.JobCount},
		Filter: filter, Limits: limits, Discard: policy.SharedState, Logger: logger,
	}
	if options.Progress != nil {
		local.Recorder.Progress = func(files, bytes int64, done bool) { options.Progress(Progress{files, bytes, done}) }
	}
	h := &Host{policy: policy, tools: tools, node: local, history: &history.History{Recorder: local.Recorder, Journal: events, Filter: filter}}
	h.Session = &Session{host: h}
	h.pipeline = pipeline.New(pipeline.Stages{
		Planner: plan.NewPlanner(policy, profile, local, stored, filter, consent.NewKept(policy).Access),
		Consent: consent.NewDesk(policy, options.Approver, local.Workspace, h.history),
		Node:    local, Journal: events, Archive: stored, Filter: filter, Limits: limits, Logger: logger,
	})
	return h, nil
}

// keepOutOfGit makes a state folder under the root ignore itself. A folder that
// exists already may hold the user's own files, and is left alone.
func keepOutOfGit(policy *config.Policy) {
	dir, err := workspace.Resolve(policy.Process.Root, policy.StateDir)
	if err != nil || policy.SharedState || !workspace.Under(policy.Process.Root, dir) {
		return
	}
	// Whatever fails here fails again, and is reported, when the state is written.
	if os.MkdirAll(filepath.Dir(dir), 0o700) == nil && os.Mkdir(dir, 0o700) == nil {
		_ = os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
	}
}

// Close cancels the calls in progress, waits for them, and ends the plugin
// processes. Jobs run on.
func (h *Host) Close() {
	h.pipeline.Close()
	h.node.Close()
	h.pipeline.Journal.Close()
}

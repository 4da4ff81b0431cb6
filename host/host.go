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
	"errors"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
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
	// Client names the embedding program in the audit log. See also Call.Client.
	Client string
	// Secrets are masked, beside those that the policy and the environment name.
	Secrets []redaction.Secret
	// Tools are the embedding program's own.
	Tools []Tool
	// Logger gets the plugins' logs and the host's warnings, sanitized.
	Logger hclog.Logger
	// Reload has the host take up a changed version of the policy's files, once the
	// user has trusted it. Changes that were made to the policy in code are then lost.
	Reload bool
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

	options Options
	// watch is nil unless Options.Reload is set.
	watch *watch

	mu      sync.Mutex // guards all below
	current *snapshot
	// retired are earlier snapshots that calls may still be using.
	retired  []*snapshot
	revision int
	closed   bool
}

// Open validates policy and returns a host for it. The host has its own copy,
// and starts no process before it needs one.
func Open(policy *config.Policy, options Options) (*Host, error) {
	if options.Reload && !policy.IsOnDisk() {
		return nil, errors.New("Options.Reload needs a policy that was loaded from a file")
	}
	first, err := openSnapshot(policy, options)
	if err != nil {
		return nil, err
	}
	h := &Host{options: options, current: first}
	h.Session = &Session{host: h}
	if options.Reload {
		h.watch, h.revision = &watch{inputs: first.policy.Inputs()}, 1
	}
	return h, nil
}

// use returns the snapshot of the policy in force, which stays open until done is called.
func (h *Host) use() (s *snapshot, done func()) {
	h.reload()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.current.users.Add(1)
	return h.current, h.current.users.Done
}

// Close cancels the calls in progress, waits for them, and ends the plugin
// processes. Jobs run on.
func (h *Host) Close() {
	h.mu.Lock()
	h.closed = true
	all := append([]*snapshot{h.current}, h.retired...)
	h.mu.Unlock()
	for _, s := range all {
		s.close()
	}
}

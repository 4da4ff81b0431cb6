// Package host runs programs for an agent, under a policy and with an audit trail.
//
// Call builtin.Init first in main. Then load or build a policy with package
// config, Open a Host, and Close it when done. In between:
//
//   - Run runs a program or shell command that your own code chose.
//   - Tools lists the tool definitions for a model, and Call serves its calls.
//   - NewTurn does both for one turn of a conversation, and keeps track of
//     whether the model has seen untrusted output.
//
// Every call takes the same path: it is resolved into a plan, decided, approved
// if need be, audited, run by a backend in another process, and sanitized.
// Whatever happens, the caller gets an evidence.Envelope that says so.
package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/approvals"
	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/host/internal/jobs"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/internal/workspace"
	"github.com/toolhost/toolhost/redaction"
	"github.com/toolhost/toolhost/redaction/evidence"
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
	// All of these are fixed once Open returns.
	policy      *config.Policy
	exposure    governance.Exposure
	workspace   *workspace.Workspace
	judge       *governance.Judge
	environment *environ.Environment
	tools       []tool
	backends    backends
	secrets     []redaction.Secret
	redactor    *redaction.Redactor
	sanitizer   *evidence.Sanitizer
	auditor     auditor
	approvals   *Approvals
	store       store.Store
	jobs        jobs.Jobs
	logger      hclog.Logger
	// slots holds a token for each call that is running.
	slots chan struct{}

	mu       sync.Mutex // orders additions to calls before shutdown
	calls    sync.WaitGroup
	open     context.Context
	shutdown context.CancelFunc
}

// Open validates policy and returns a host for it. The host has its own copy,
// and starts no process before it needs one.
func Open(policy *config.Policy, options Options) (*Host, error) {
	policy, err := policy.Validate()
	if err != nil {
		return nil, err
	}
	name := cmp.Or(options.Profile, config.DefaultProfile)
	profile, ok := policy.Profiles[name]
	if !ok {
		return nil, fmt.Errorf("the policy has no profile %q; it has: %s", name, strings.Join(slices.Sorted(maps.Keys(policy.Profiles)), ", "))
	}
	h := &Host{
		policy: policy,
		exposure: governance.Exposure{
			Tools: policy.Tools, ProfileName: name, Profile: profile,
			SharedState: policy.SharedState, Executables: len(policy.Executables), Shell: policy.Shell,
		},
		workspace:   workspace.New(policy.Process.Root, policy.Process.SearchPaths, policy.Executables, policy.File, policy.StateDir),
		environment: environ.New(policy),
		secrets:     append(Secrets(policy), options.Secrets...),
		store:       store.New(policy.StateDir, policy.Limits.StoredOutputBytes, policy.Limits.RetentionBytes),
		logger:      cmp.Or(options.Logger, hclog.NewNullLogger()),
		slots:       make(chan struct{}, policy.Limits.Concurrency),
	}
	h.judge = governance.NewJudge(policy.Executables, policy.Shell, policy.Environment.Overrides, h.workspace)
	if h.redactor, err = redaction.New(h.secrets, policy.Patterns); err != nil {
		return nil, err
	}
	digest := policy.Digest()
	var toolsErr, backendsErr error
	h.tools, toolsErr = h.register(options.Tools)
	h.backends, backendsErr = h.newBackends(options, digest)
	if err := errors.Join(toolsErr, backendsErr); err != nil {
		return nil, err
	}

	limits := evidence.Limits{StdoutBytes: policy.Limits.StdoutBytes, StderrBytes: policy.Limits.StderrBytes, ModelBytes: policy.Limits.ModelOutputBytes}
	if h.exposure.Judge(governance.Tool{ID: governance.ToolOutput}, true).Decision == governance.Allow {
		limits.PageTool = outputToolName
	}
	h.sanitizer = evidence.NewSanitizer(h.redactor, limits)
	h.auditor = auditor{sink: options.Audit, policySHA256: policy.SHA256()}
	if options.Audit == nil {
		h.auditor.log = audit.NewLog(policy.StateDir)
		h.auditor.sink = h.auditor.log
	}
	h.approvals = &Approvals{
		store: approvals.NewStore(policy.StateDir), auditor: h.auditor, redactor: h.redactor,
		approver: options.Approver, timeout: policy.Approval.Timeout, policyDigest: digest,
	}
	h.jobs = jobs.Jobs{Store: h.store, Audit: h.auditor.record, OwnSink: options.Audit != nil}
	h.open, h.shutdown = context.WithCancel(context.Background())
	h.jobs.Settle()
	keepOutOfGit(policy)
	return h, nil
}

// TokenVariable names the bearer token of MCP over HTTP. Whoever holds it can
// answer approvals, so a host always masks it and never gives it to a program.
const TokenVariable = environ.TokenVariable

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

// Secrets returns the values that a host masks under policy, which may be nil:
// those that it names, and those in this process's environment that look secret.
func Secrets(policy *config.Policy) (secrets []redaction.Secret) {
	if policy != nil {
		for _, name := range policy.Environment.Secrets {
			secrets = append(secrets, redaction.Secret{Name: name, Value: os.Getenv(name)})
		}
	}
	if token := os.Getenv(TokenVariable); token != "" {
		secrets = append(secrets, redaction.Secret{Name: TokenVariable, Value: token})
	}
	return append(secrets, redaction.EnvironmentSecrets(os.Environ())...)
}

// Close cancels the calls in progress, waits for them, and ends the plugin
// processes. Jobs run on.
func (h *Host) Close() {
	h.mu.Lock()
	h.shutdown()
	h.mu.Unlock()
	h.calls.Wait()
	h.backends.close()
	if h.auditor.log != nil {
		h.auditor.log.Close()
	}
}

// enter counts a call in until leave, and has Close cancel it.
func (h *Host) enter(ctx context.Context) (_ context.Context, leave func()) {
	ctx, cancel := context.WithCancel(ctx)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.open.Err() != nil {
		cancel()
		return ctx, func() {}
	}
	h.calls.Add(1)
	forget := context.AfterFunc(h.open, cancel)
	return ctx, func() {
		forget()
		cancel()
		h.calls.Done()
	}
}

// Sanitize masks secrets in text, and makes it safe for a terminal or a model.
func (h *Host) Sanitize(text string) string {
	text, _ = h.redactor.Text(text)
	return text
}

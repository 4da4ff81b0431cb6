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
	"github.com/toolhost/toolhost/host/internal/archive"
	"github.com/toolhost/toolhost/host/internal/collector"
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
)

// A snapshot is a host's parts under one version of its policy.
type snapshot struct {
	policy   *config.Policy
	tools    toolset.Set
	node     *node.Node
	pipeline *pipeline.Pipeline
	history  *history.History
	// collectors is set only if the snapshot is in force.
	collectors *collector.Senders
	// nodes are the profile's.
	nodes []string

	// users counts those who keep it open.
	users  sync.WaitGroup
	closed sync.Once
}

// openSnapshot assembles a snapshot, and finishes what killed processes have left.
func openSnapshot(policy *config.Policy, options Options) (*snapshot, error) {
	s, err := assemble(policy, options, false)
	if err != nil {
		return nil, err
	}
	if options.Audit != nil && len(s.policy.Collectors()) > 0 {
		return nil, errors.New("the policy sends the audit log to a collector, and with Options.Audit there is no log; remove one of the two")
	}
	if err := vetPolicy(s.policy, s.node.Recorder.Setup()); err != nil {
		return nil, err
	}
	s.pipeline.Archive.Jobs.Settle()
	s.pipeline.Journal.Settle(func(id string) bool {
		_, err := s.pipeline.Archive.Jobs.Store.Load(id)
		return err == nil
	})
	_ = s.node.Recorder.Settle(context.Background()) // If this fails, so does the next call.
	keepOutOfGit(s.policy)
	s.collectors = collector.Start(s.policy, s.pipeline.Logger)
	return s, nil
}

// assemble joins a snapshot's parts, and writes nothing. For preview, see node.Options.
func assemble(policy *config.Policy, options Options, preview bool) (*snapshot, error) {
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
	tools, err := register(toolset.New(policy, policy.Profiles[profile].Nodes, filter), options.Tools)
	if err != nil {
		return nil, err
	}
	logger := cmp.Or(options.Logger, hclog.NewNullLogger())
	local, err := node.Local(policy, node.Options{Binary: options.Binary, Plugins: options.Plugins, Filter: filter, Logger: logger, Preview: preview})
	if err != nil {
		return nil, err
	}

	limits := policy.Limits
	events := journal.New(journal.Options{Sink: options.Audit, StateDir: policy.StateDir, PolicySHA256: policy.SHA256(), Client: filter.Line(options.Client)})
	stored := &archive.Archive{
		Jobs:   jobs.Jobs{Store: store.New(policy.StateDir, limits.StoredOutputBytes, limits.RetentionBytes), Journal: events, Count: limits.JobCount},
		Filter: filter, Limits: limits, Discard: policy.SharedState, Logger: logger,
	}
	if options.Progress != nil {
		local.Recorder.Progress = func(files, bytes int64, done bool) { options.Progress(Progress{files, bytes, done}) }
	}
	s := &snapshot{policy: policy, tools: tools, node: local, history: &history.History{Recorder: local.Recorder, Journal: events, Filter: filter}}
	s.nodes = policy.Profiles[profile].Nodes
	s.pipeline = pipeline.New(pipeline.Stages{
		Planner: plan.NewPlanner(policy, profile, local, stored, filter, consent.NewKept(policy).Access),
		Consent: consent.NewDesk(policy, options.Approver, local.Workspace, s.history),
		Node:    local, Journal: events, Archive: stored, Filter: filter, Limits: limits, Logger: logger,
	})
	return s, nil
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

func (s *snapshot) close() {
	s.closed.Do(func() {
		s.pipeline.Close()
		var ending sync.WaitGroup
		ending.Go(s.node.Close)
		s.pipeline.Journal.Close()
		s.collectors.Close()
		ending.Wait()
	})
}

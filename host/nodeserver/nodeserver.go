// Package nodeserver is `toolhost node`: it runs the calls of a host on another
// machine, which reaches it through ssh, a container engine or a scheduler.
//
// The host keeps the policy, approvals, the audit log and the filter. A node keeps
// calls to its root, and to its sandbox if it has one.
package nodeserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/changes"
	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/host/internal/node"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/internal/greeting"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

// Options are the node's own settings, which no host can change.
type Options struct {
	Root string
	// Confinement, if empty, is the sandbox where that works. Hardened refuses all
	// else, and Baseline does without the sandbox.
	Confinement governance.Confinement
	// Read and Write are what the sandbox shows besides the root.
	Read, Write []string
	// StateDir is by default a folder of the user's, named after the root.
	StateDir string
}

// Serve serves the one host at the other end of in and out, until that is gone or ctx
// is done. It then stops all programs. The program must have called builtin.Init.
func Serve(ctx context.Context, options Options, in io.Reader, out io.Writer) error {
	if _, err := io.WriteString(out, greeting.Line); err != nil {
		return err
	}
	s := &server{options: options}
	sdk.ServeStream(ctx, s, stream{in, out})
	if ready := s.ready.Load(); ready != nil {
		ready.Close()
	}
	return nil
}

// stream needs no closing, since the process ends with it.
type stream struct {
	io.Reader
	io.Writer
}

func (stream) Close() error { return nil }

var errNotReady = errors.New("the node has not been set up, or cannot run anything")

// server implements sdk.Backend and sdk.Inspector.
type server struct {
	options    Options
	describing sync.Mutex
	ready      atomic.Pointer[machine]
}

// machine is this machine, set up for one host.
type machine struct {
	*node.Node
	posture node.Posture
}

func (s *server) Describe(ctx context.Context, setup sdk.Setup) (sdk.Description, error) {
	s.describing.Lock()
	defer s.describing.Unlock()
	if s.ready.Load() != nil {
		return sdk.Description{}, errors.New("the node has been set up already")
	}
	m, err := s.options.open(ctx, setup)
	if err != nil {
		return sdk.Description{Unavailable: err.Error()}, nil
	}
	s.ready.Store(m)

	d := m.posture.Description
	d.TakesArgv, d.TakesCommand, d.Notes = true, true, slices.Concat(m.posture.Findings, d.Notes)
	d.Machine = sdk.Machine{Root: m.Policy().Process.Root, Probed: m.posture.Probed}
	d.Machine.Environment, d.Machine.SearchPaths = m.Environment.Build(d, environ.Call{})
	d.Capabilities = slices.DeleteFunc(slices.Clone(d.Capabilities), func(c sdk.Capability) bool { return c != sdk.GivesTerminal && c != sdk.PathPatterns })
	d.Capabilities = append(d.Capabilities, sdk.OwnsFiles, sdk.Concurrent)
	if m.Recorder.Setup().Guarded {
		d.Capabilities = append(d.Capabilities, sdk.GuardsFiles)
	}
	return d, nil
}

func (s *server) Run(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (exit sdk.Exit, err error) {
	m := s.ready.Load()
	if m == nil {
		return exit, errNotReady
	}
	if !spec.Files.IsZero() || len(spec.Ports) > 0 {
		return exit, errors.New("a node gives no paths or ports")
	}
	spec.Workdir, err = m.Workspace.Workdir(spec.Workdir)
	if err != nil {
		return exit, fmt.Errorf("the node refuses the workdir, which %w", err)
	}
	m.Environment.Notice([]string{spec.Workdir})
	m.Environment.FillCaches(spec.Workdir, []string{spec.Executable})
	if err := m.Environment.Prepare(); err != nil {
		return exit, err
	}
	spec.Files.Placed = m.Environment.Placed(m.posture.Description)

	// The command is left out of the record, since only the host can mask it.
	program := changes.Program{ID: store.NewID(), Tool: governance.ToolRun, Timeout: spec.Timeout}
	result, guardErr := m.Recorder.Record(ctx, program, func(guarded context.Context) evidence.Envelope {
		exit, err = m.run(guarded, spec, streams)
		if err == nil && guarded.Err() != nil && ctx.Err() == nil {
			err = &sdk.StopError{Message: "the node ended the program: " + context.Cause(guarded).Error()}
		}
		return evidence.Envelope{}
	})
	if guardErr != nil {
		return exit, fmt.Errorf("the node cannot guard its files: %w", guardErr)
	}
	exit.Notes = result.Notes
	return exit, err
}

func (m *machine) run(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	pool := m.Pool(governance.ToolRun)
	if spec.Command != "" {
		pool = m.Pool(governance.ToolShell)
	}
	process, err := pool.Acquire(ctx)
	if err != nil {
		return sdk.Exit{}, err
	}
	defer pool.Release(process)
	if process.Posture.Unavailable != "" || process.Posture.Confirmed != m.posture.Confirmed {
		return sdk.Exit{}, errors.New("the node has ceased to give the confinement that it reported")
	}
	return process.Run(ctx, spec, streams)
}

package jobs

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/changes"
	"github.com/toolhost/toolhost/host/internal/execute"
	"github.com/toolhost/toolhost/host/internal/launcher"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/host/internal/screen"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/internal/reexec"
	"github.com/toolhost/toolhost/redaction/evidence"
)

func init() { reexec.Register(reexec.Supervisor, supervise) }

// supervise is the main function of a supervisor.
func supervise() {
	// The host may be gone by the time of the reply, which must not end the job.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()

	var s supervisor
	err := s.run(ctx)
	switch {
	case errors.Is(err, ErrFull):
		s.reply(evidence.Error{Code: evidence.CodeLimitExceeded, Message: err.Error()})
	case err != nil:
		s.reply(evidence.Error{Code: evidence.CodeBackendFailed, Message: "the job could not be set up: " + err.Error()})
	default:
		s.reply(evidence.Error{})
	}
}

type supervisor struct {
	briefing
	filter  *mask.Filter
	replied sync.Once
	// updating guards Record while the program runs.
	updating sync.Mutex
}

// reply answers the host that started the job. Only the first reply counts.
func (s *supervisor) reply(refusal evidence.Error) {
	s.replied.Do(func() { _ = gob.NewEncoder(os.Stdout).Encode(refusal) })
}

// run owns the job from start to end. After an error, nothing ran or was stored.
func (s *supervisor) run(ctx context.Context) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if err := s.readBriefing(cancel); err != nil {
		return err
	}
	slot, err := takeSlot(s.Store.Dir, s.Count)
	if err != nil {
		return err
	}
	input := newInput()
	input.terminal = s.newScreen(input)
	control, err := serveControl(input, cancel)
	if err != nil {
		return err
	}
	id := s.Record.Evidence.OperationID
	owner, err := s.Store.Own(id)
	if err != nil {
		return err
	}
	s.Record.Paged, s.Record.Job.Contact = true, control.Contact
	if err := s.save(s.Record.Evidence); err != nil {
		owner.Finish()
		return err
	}
	s.Store.SetRoomAside(id)
	leaveRoster := enrol(s.RosterDir, Listed{
		OperationID: id, Executable: s.Record.Evidence.Executable, Started: s.Record.Job.Start.Time,
		Root: s.Mask.Root, StateDir: s.Mask.StateDir, Contact: control.Contact,
	})

	result := s.execute(ctx, s.stdin(input), input.terminal)
	leaveRoster()
	s.Record.Job.Contact = store.Contact{}
	s.Store.FreeRoom(id)
	announce := sync.OnceFunc(func() { control.announce(s.Record.Evidence) })
	s.saveEnd(result, announce)
	slot.Release()
	s.auditEnd(owner)
	announce()
	s.Store.Trim(id)
	return nil
}

// readBriefing also has the job cancelled if the host says so later.
func (s *supervisor) readBriefing(cancel context.CancelCauseFunc) (err error) {
	orders := gob.NewDecoder(os.Stdin)
	if err := orders.Decode(&s.briefing); err != nil {
		return err
	}
	go func() {
		if orders.Decode(new(string)) == nil {
			cancel(nil)
		}
	}()
	for key, value := range s.Variables {
		if err := os.Setenv(key, value); err != nil {
			return err
		}
	}
	// The state folder is the working folder, which stays right if it is moved.
	s.Store = store.New(".", s.Store.OperationBytes, s.Store.RetentionBytes)
	s.filter, err = mask.New(s.Mask)
	return err
}

// newScreen returns the job's terminal, or nil if it has none.
func (s *supervisor) newScreen(input *input) *screen.Screen {
	if s.Spec.Terminal.IsZero() {
		return nil
	}
	id := s.Record.Evidence.OperationID
	return screen.New(screen.Options{
		Filter: s.filter.Text,
		Save:   func(text string) { _ = s.Store.SaveScreen(id, text) }, // Like output, it is lost if the disk is full.
		Answer: func(keys []byte) { _ = input.write(keys, false) },
	})
}

// stdin returns what the program reads, and closes input if that is something else.
func (s *supervisor) stdin(input *input) io.Reader {
	if (s.TakesInput && !s.HasStdin) || input.terminal != nil {
		return input
	}
	_ = input.Close()
	if s.HasStdin {
		return bytes.NewReader(s.Stdin)
	}
	return nil
}

// execute runs the program, and returns its result without the output, which is stored.
func (s *supervisor) execute(ctx context.Context, stdin io.Reader, terminal *screen.Screen) evidence.Envelope {
	if terminal != nil {
		defer terminal.Close()
	}
	pool := &launcher.Pool{Backend: s.Backend, Filter: s.filter, Logger: hclog.NewNullLogger()}
	defer pool.Close()
	// The plugin starts while the checkpoint is made. If that fails, the run tries again and says why.
	var launching sync.WaitGroup
	defer launching.Wait()
	if s.Changes.Enabled() {
		launching.Go(func() { _, _ = pool.Posture(ctx) })
	}
	s.filter.Refresh(s.Hints...)
	output := s.Store.JobOutput(s.Record.Evidence.OperationID)
	defer output.Close(&s.Record)
	opening := s.Record.Evidence
	op := execute.Operation{
		Spec: s.Spec, Stdin: stdin, Stdout: execute.Stream{Screen: terminal}, Filter: s.filter, Hints: s.Hints, Output: output,
		Access: s.Access, DenyHosts: s.DenyHosts, IfLeftovers: s.IfLeftovers,
		Started: func(started evidence.Envelope) {
			s.update(func(e *evidence.Envelope) { e.ProcessID = started.ProcessID })
			s.reply(evidence.Error{})
		},
		Noted: func(notes []string) {
			s.update(func(e *evidence.Envelope) { e.Notes = slices.Concat(opening.Notes, notes) })
		},
	}
	recorder := changes.New(s.Changes)
	defer recorder.Close()
	result, err := recorder.Record(ctx, s.Program, func(ctx context.Context) evidence.Envelope {
		launching.Wait()
		return execute.Run(ctx, pool, op, opening)
	})
	if err != nil {
		result = changes.NotRun(ctx, s.Record.Evidence, err)
	}
	result.Stdout, result.Stderr, result.StdoutTruncated, result.StderrTruncated = "", "", false, false
	return result
}

// update changes the stored result of the running job.
func (s *supervisor) update(change func(*evidence.Envelope)) {
	s.updating.Lock()
	defer s.updating.Unlock()
	result := s.Record.Evidence
	change(&result)
	_ = s.save(result)
}

func (s *supervisor) save(result evidence.Envelope) error {
	s.Record.Evidence = s.filter.Envelope(result)
	return s.Store.SaveJob(s.Record)
}

// saveEnd holds the exit status until the disk takes it, or the state folder is
// gone. Nobody has to wait meanwhile.
func (s *supervisor) saveEnd(result evidence.Envelope, announce func()) {
	for {
		err := s.save(result)
		if err == nil || errors.Is(err, fs.ErrNotExist) {
			return
		}
		s.reply(evidence.Error{})
		announce()
		time.Sleep(time.Second)
	}
}

// auditEnd records the job's end, or leaves that to the next host to see the job.
func (s *supervisor) auditEnd(owner store.Ownership) {
	log := audit.NewLog(s.Store.Dir)
	defer log.Close()
	if s.Record.Job.OwnSink || log.Record(audit.End(s.Record.Job.Start, s.Record.Evidence)) != nil {
		owner.Abandon()
		return
	}
	owner.Finish()
}

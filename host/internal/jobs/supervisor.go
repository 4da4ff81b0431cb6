package jobs

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/host/internal/execute"
	"github.com/toolhost/toolhost/host/internal/launcher"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/internal/reexec"
	"github.com/toolhost/toolhost/redaction"
	"github.com/toolhost/toolhost/redaction/evidence"
)

func init() { reexec.Register(reexec.Supervisor, supervise) }

// supervise is the main function of a supervisor.
func supervise() {
	// The host may be gone by the time of the reply, which must not end the job.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()

	var replied sync.Once
	reply := func(refusal evidence.Error) {
		replied.Do(func() { _ = gob.NewEncoder(os.Stdout).Encode(refusal) })
	}
	s := supervisor{running: func() { reply(evidence.Error{}) }}
	err := gob.NewDecoder(os.Stdin).Decode(&s.Order)
	if err == nil {
		s.Store = store.New(s.Store.Dir, s.Store.OperationBytes, s.Store.RetentionBytes) // gob has only its settings
		err = s.run(ctx)
	}
	switch {
	case errors.Is(err, ErrFull):
		reply(evidence.Error{Code: evidence.CodeLimitExceeded, Message: err.Error()})
	case err != nil:
		reply(evidence.Error{Code: evidence.CodeBackendFailed, Message: "the job could not be set up: " + err.Error()})
	default:
		reply(evidence.Error{})
	}
}

type supervisor struct {
	Order
	redactor *redaction.Redactor
	// running tells the host that the program has started.
	running func()
}

// run owns the job from start to end. After an error, nothing ran or was stored.
func (s *supervisor) run(ctx context.Context) (err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if s.redactor, err = redaction.New(s.Secrets, s.Patterns); err != nil {
		return err
	}
	slot, err := takeSlot(s.Store.Dir, s.Count)
	if err != nil {
		return err
	}
	stdin, input := s.stdin()
	if err := serveControl(s.Record.Job, input, cancel); err != nil {
		return err
	}
	id := s.Record.Evidence.OperationID
	owner, err := s.Store.Own(id)
	if err != nil {
		return err
	}
	s.Record.Paged = true
	if err := s.save(s.Record.Evidence); err != nil {
		owner.Finish()
		return err
	}

	output := s.Store.JobOutput(id)
	result := s.execute(ctx, stdin, output)
	result.Stdout, result.Stderr, result.StdoutTruncated, result.StderrTruncated = "", "", false, false
	output.Close(&s.Record)
	s.Record.Job.Network, s.Record.Job.Address, s.Record.Job.Token = "", "", ""
	// The exit status is held until the disk takes it.
	for s.save(result) != nil {
		s.running()
		time.Sleep(time.Second)
	}
	slot.Release()

	log := audit.NewLog(s.Store.Dir)
	defer log.Close()
	if !s.Record.Job.OwnSink && log.Record(audit.End(s.Record.Job.Start, s.Record.Evidence)) == nil {
		owner.Finish()
	} else {
		owner.Abandon() // The next host to see the job records its end.
	}
	s.Store.Trim(id)
	return nil
}

// stdin returns what the program reads, and where input for it goes, if anywhere.
func (s *supervisor) stdin() (io.Reader, io.WriteCloser) {
	switch {
	case s.HasStdin:
		return bytes.NewReader(s.Stdin), nil
	case s.TakesInput:
		return io.Pipe()
	default:
		return nil, nil
	}
}

func (s *supervisor) execute(ctx context.Context, stdin io.Reader, output *store.Output) evidence.Envelope {
	pool := &launcher.Pool{Backend: s.Backend, Redactor: s.redactor, Logger: hclog.NewNullLogger()}
	defer pool.Close()
	return execute.Run(ctx, pool, execute.Operation{
		Spec: s.Spec, Stdin: stdin, Redactor: s.redactor, Output: output,
		Started: func(started evidence.Envelope) {
			_ = s.save(started)
			s.running()
		},
	}, s.Record.Evidence)
}

func (s *supervisor) save(result evidence.Envelope) error {
	s.Record.Evidence = evidence.NewSanitizer(s.redactor, evidence.Limits{}).Sanitize(result)
	return s.Store.SaveJob(s.Record)
}

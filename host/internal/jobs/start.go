package jobs

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"runtime"
	"time"

	"github.com/toolhost/toolhost/host/internal/execute"
	"github.com/toolhost/toolhost/host/internal/launcher"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/internal/reexec"
	"github.com/toolhost/toolhost/redaction"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

const startTimeout = 30 * time.Second

// Order is all that a supervisor needs. It holds secrets, so it travels over a
// pipe, and in gob, which keeps text that is not UTF-8.
type Order struct {
	Store   store.Store
	Record  store.Record
	Count   int
	Backend launcher.Backend
	Spec    sdk.Spec
	// Stdin is given to the program if HasStdin. Otherwise, with TakesInput, its
	// stdin stays open for Input.
	Stdin      []byte
	HasStdin   bool
	TakesInput bool
	Secrets    []redaction.Secret
	Patterns   map[string]string
}

// Start has a supervisor, a new process of binary, carry out order. It returns
// once the program runs or has failed to. recorded says that the supervisor has
// stored the job, and so will see to its closing audit event.
func (j Jobs) Start(ctx context.Context, binary string, order Order) (result evidence.Envelope, recorded bool) {
	refusal, err := spawn(ctx, binary, order, runtime.GOOS == "windows")
	if record, _, loadErr := j.Load(order.Record.Evidence.OperationID); loadErr == nil {
		return record.Evidence, true
	}
	switch {
	case ctx.Err() != nil:
		refusal = evidence.Error{Code: evidence.CodeCancelled, Message: "the call was cancelled"}
	case refusal.Code == "":
		refusal = evidence.Error{Code: evidence.CodeBackendFailed, Message: fmt.Sprint("the job's supervisor failed: ", err)}
	}
	return execute.Fail(order.Record.Evidence, refusal.Code, refusal.Message), false
}

// spawn returns the supervisor's one reply, which has no code if all is well.
func spawn(ctx context.Context, binary string, order Order, breakAway bool) (reply evidence.Error, err error) {
	cmd := exec.Command(binary, reexec.Supervisor.Argument())
	cmd.Dir = order.Store.Dir
	detach(cmd, breakAway)
	orders, inErr := cmd.StdinPipe()
	replies, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return reply, err
	}
	if err := cmd.Start(); breakAway && errors.Is(err, fs.ErrPermission) {
		return spawn(ctx, binary, order, false) // The host's Job Object lets nothing leave.
	} else if err != nil {
		return reply, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	keep := context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })

	if err = errors.Join(gob.NewEncoder(orders).Encode(order), orders.Close()); err == nil {
		err = gob.NewDecoder(replies).Decode(&reply)
	}
	if !keep() || err != nil {
		_ = cmd.Process.Kill()
		return reply, errors.Join(err, cmd.Wait())
	}
	_ = replies.Close()
	go func() { _ = cmd.Wait() }()
	return reply, nil
}

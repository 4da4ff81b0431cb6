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

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/changes"
	"github.com/toolhost/toolhost/host/internal/egress"
	"github.com/toolhost/toolhost/host/internal/execute"
	"github.com/toolhost/toolhost/host/internal/launcher"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/host/internal/store"
	"github.com/toolhost/toolhost/internal/reexec"
	"github.com/toolhost/toolhost/internal/userdir"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

const startTimeout = 30 * time.Second

// Order is the job that a supervisor is to run.
type Order struct {
	Record  store.Record
	Backend launcher.Backend
	Spec    sdk.Spec
	// Access and DenyHosts are as in plan.Run.
	Access    governance.Access
	DenyHosts []string
	// Stdin is given to the program if HasStdin. Otherwise, with TakesInput, its
	// stdin stays open for Write.
	Stdin      []byte
	HasStdin   bool
	TakesInput bool
	Mask       mask.Settings
	Hints      []string
	// IfLeftovers is as in execute.Operation.
	IfLeftovers string
	// Changes says how its changes are recorded, and Program under what name.
	Changes changes.Setup
	Program changes.Program
}

// briefing is all that a supervisor is told. It holds secrets, so it travels over
// a pipe, and in gob, which keeps text that is not UTF-8. If a second value
// follows, the start has been cancelled.
type briefing struct {
	Order
	Store     store.Store
	Count     int
	RosterDir string
	// Variables are the host's egress.Variables.
	Variables map[string]string
}

// Start has a supervisor, a new process of binary, carry out order. It returns
// once the program runs or has failed to. recorded says that the supervisor has
// stored the job, and so will see to its closing audit event.
func (j Jobs) Start(ctx context.Context, binary string, order Order) (result evidence.Envelope, recorded bool) {
	brief := briefing{Order: order, Store: j.Store, Count: j.Count, Variables: egress.Variables()}
	if dir, err := userdir.Jobs(); err == nil {
		brief.RosterDir = dir
	}
	refusal, err := spawn(ctx, binary, brief, runtime.GOOS == "windows")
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
// If ctx ends first, it returns once the supervisor has ended the job.
func spawn(ctx context.Context, binary string, brief briefing, breakAway bool) (reply evidence.Error, err error) {
	cmd := exec.Command(binary, reexec.Supervisor.Argument())
	cmd.Dir = brief.Store.Dir
	detach(cmd, breakAway)
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return reply, err
	}
	err = cmd.Start()
	if breakAway && errors.Is(err, fs.ErrPermission) {
		return spawn(ctx, binary, brief, false) // The host's Job Object lets nothing leave.
	} else if err != nil {
		return reply, err
	}
	deadline := time.AfterFunc(startTimeout+brief.Backend.Plugin.Patience, func() { _ = cmd.Process.Kill() })
	defer deadline.Stop()

	orders := gob.NewEncoder(stdin)
	if err := orders.Encode(brief); err != nil {
		return reply, errors.Join(err, cmd.Wait())
	}
	keep := context.AfterFunc(ctx, func() { _ = orders.Encode("cancel") })
	err = gob.NewDecoder(stdout).Decode(&reply)
	cancelled := !keep()
	if cancelled || err != nil {
		return reply, errors.Join(err, cmd.Wait())
	}
	_ = stdin.Close()
	_ = stdout.Close()
	go func() { _ = cmd.Wait() }()
	return reply, nil
}

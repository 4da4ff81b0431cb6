//go:build unix

package host_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/approval"
)

// openExample builds a policy in code. config.Load reads one from a file.
// The program's main must have called builtin.Init.
func openExample() (h *host.Host, cleanup func()) {
	state, err := os.MkdirTemp("", "state")
	if err != nil {
		log.Fatal(err)
	}
	policy := config.New(".")
	policy.StateDir = state
	policy.Process.SearchPaths = config.HostPath(".")
	policy.Executables = []governance.Executable{{Label: "echo"}}
	policy.Tools.Allow = []string{"process.run"}
	policy.Profiles["default"] = governance.Profile{Allow: []string{"process.run"}}
	if h, err = host.Open(policy, host.Options{}); err != nil {
		log.Fatal(err)
	}
	return h, func() {
		h.Close()
		os.RemoveAll(state)
	}
}

func Example() {
	h, cleanup := openExample()
	defer cleanup()

	result := h.Run(context.Background(), host.Request{
		Executable: "echo", Arguments: []string{"hello"}, Provenance: governance.Trusted,
	})
	fmt.Print(result.TerminationReason, " ", *result.ExitCode, ": ", result.Stdout)

	result = h.Run(context.Background(), host.Request{Executable: "rm", Provenance: governance.Trusted})
	fmt.Println(result.Error)
	// Output:
	// exited 0: hello
	// executable_not_allowed: rm is not on the allowlist [executable]
}

// A model's call is untrusted, so it waits for an approval that can come later,
// and from another process.
func ExampleHost_Call() {
	h, cleanup := openExample()
	defer cleanup()
	ctx := context.Background()

	call := host.Call{Name: "run_process", Arguments: []byte(`{"executable": "echo", "arguments": ["hi"]}`)}
	pending := h.Call(ctx, call).Evidence
	fmt.Println(pending.Error.Code)

	if err := h.Approvals().Answer(pending.ApprovalID, approval.Answer{Approved: true, By: "the user"}); err != nil {
		fmt.Println(err)
	}
	fmt.Print(h.Call(ctx, call).Evidence.Stdout)
	// Output:
	// approval_pending
	// hi
}

//go:build unix

package acceptance

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/internal/testbin"
)

func TestACallThatWaitedRunsUnderThePolicyThatHoldsThen(t *testing.T) {
	t.Setenv("XDG_STATE_HOME", t.TempDir())
	entry, fetch := localSite(t)
	p := newProject(t, config.LinuxSandbox, fmt.Sprintf("executable \"sh\" { decision = \"ask\" }\nsandbox {\nhosts = [%q]\n}", entry))
	must(t, os.WriteFile(filepath.Join(p.root, "notes"), []byte("private "), 0o644))
	policy, err := config.Load(p.file)
	must(t, err)
	first := read(t, p.file)

	// next is what the policy becomes while a question is open.
	next := first
	var questions int
	approver := approval.Func(func(context.Context, approval.Request) (approval.Answer, error) {
		questions++
		if err := os.WriteFile(p.file, []byte(next), 0o644); err != nil {
			return approval.Answer{}, err
		}
		if output, err := p.command("trust", "--yes").CombinedOutput(); err != nil {
			t.Errorf("trust: %v: %s", err, output)
		}
		return approval.Answer{Approved: true}, nil
	})
	h, err := host.Open(policy, host.Options{Binary: testbin.Path(t, "cmd/toolhost"), Approver: approver, Reload: true})
	must(t, err)
	defer h.Close()
	request := host.Request{Executable: "sh", Arguments: []string{"-c", "cat notes; " + fetch + "; echo ."}, Provenance: governance.Trusted}

	mcpEqual(t, "stdout at first", h.Run(t.Context(), request).Stdout, "private hello.\n")

	questions, next = 0, first+"\n# a comment\n"
	mcpEqual(t, "stdout after a comment", h.Run(t.Context(), request).Stdout, "private hello.\n")
	mcpEqual(t, "questions after a comment", questions, 1)

	questions, next = 0, strings.Replace(first, "\nhosts =", "\nhide = [\"notes\"]\ndeny_hosts =", 1)
	mcpEqual(t, "stdout after new guards", h.Run(t.Context(), request).Stdout, ".\n")
	mcpEqual(t, "questions after new guards", questions, 2)
}

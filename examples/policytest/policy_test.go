//go:build unix

// Package policytest runs this folder's scripts as docs/testing-policies.md
// tells an operator to. An operator needs no Go file.
package policytest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/toolhost/toolhost/internal/testbin"
)

func TestMain(m *testing.M) { os.Exit(testbin.Run(m)) }

func TestStockTestscript(t *testing.T) {
	programs, dir := filepath.Dir(testbin.Path(t, "cmd/toolhost")), t.TempDir()
	if output, err := exec.Command("go", "build", "-o", dir, "github.com/rogpeppe/go-internal/cmd/testscript").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	t.Setenv("PATH", dir+":"+programs+":"+os.Getenv("PATH"))
	t.Setenv("POLICY", filepath.Join(dir, "toolhost.hcl"))
	policy, err := os.ReadFile("toolhost.hcl")
	if err != nil {
		t.Fatal(err)
	}
	// Each edit loosens the policy, and the scripts must notice.
	for _, edit := range []struct{ old, new, failure string }{
		{},
		{`"-r", `, ``, "decisions.txtar"},
		{`"paths"`, `"any"`, "decisions.txtar"},
		{`decision = "ask"`, `decision = "allow"` + "\nallow_untrusted = true", "calls.txtar"},
	} {
		if err := os.WriteFile(os.Getenv("POLICY"), bytes.Replace(policy, []byte(edit.old), []byte(edit.new), 1), 0o644); err != nil {
			t.Fatal(err)
		}
		output, err := exec.Command("/bin/sh", "-c", `testscript -e POLICY="$POLICY" tests/*.txtar`).CombinedOutput()
		if (err == nil) != (edit.failure == "") || !bytes.Contains(output, []byte(edit.failure)) {
			t.Errorf("with %q for %q: %v\n%s", edit.new, edit.old, err, output)
		}
	}
}

//go:build unix

package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/redaction/evidence"
)

func TestMain(m *testing.M) { os.Exit(testbin.Run(m)) }

const policy = `
process {
  root         = "."
  search_paths = host_path
  backend      = %q
}
backend "nice" {
  path   = "nice"
  config = { niceness = %q }
}
executable "sh" {}
tools { allow = ["process.run"] }
profile "default" { allow = ["process.run"] }
`

func TestAsSeparateModule(t *testing.T) {
	toolhost, dir := testbin.Path(t, "cmd/toolhost"), t.TempDir()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	command := func(program string, arguments ...string) *exec.Cmd {
		cmd := exec.Command(program, arguments...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "XDG_STATE_HOME="+dir)
		return cmd
	}
	goTool := func(arguments ...string) string {
		t.Helper()
		output, err := command("go", arguments...).CombinedOutput()
		if err != nil {
			t.Fatalf("go %v: %v\n%s", arguments, err, output)
		}
		return string(output)
	}

	// The checkout's list of versions stands in for go mod tidy, which needs a network.
	checkout, err := filepath.Abs("../..")
	must(err)
	for _, path := range []string{"main.go", "../../go.mod", "../../go.sum"} {
		content, err := os.ReadFile(path)
		must(err)
		must(os.WriteFile(filepath.Join(dir, filepath.Base(path)), content, 0o644))
	}
	const module = "github.com/toolhost/toolhost"
	goTool("mod", "edit", "-module=example.com/nice", "-require="+module+"@v0.0.0", "-replace="+module+"="+checkout)
	goTool("build", "-buildvcs=false", "-o", "nice")
	for path := range strings.FieldsSeq(goTool("list", "-f", `{{join .Imports " "}}`)) {
		if strings.Contains(path, ".") && path != module+"/sdk" {
			t.Errorf("the example imports %s", path)
		}
	}

	run := func(backend, niceness string) (result evidence.Envelope) {
		t.Helper()
		must(os.WriteFile(filepath.Join(dir, "toolhost.hcl"), fmt.Appendf(nil, policy, backend, niceness), 0o644))
		// The backend passes on stdin only after it has set the priority.
		cmd := command(toolhost, "run", "--config=toolhost.hcl", "--json", "--stdin=-", "--", "sh", "-c", "read line; ps -o nice= -p $$")
		cmd.Stdin = strings.NewReader("go\n")
		output, err := cmd.Output()
		if json.Unmarshal(output, &result) != nil {
			t.Fatalf("%v\n%s", err, output)
		}
		result.Stdout = strings.TrimSpace(result.Stdout)
		return result
	}
	if got := run("local_spawn", "19"); got.Backend.Name != "local_spawn" || got.Stdout == "" || got.Backend.Metadata["cpu_ms"] != "" {
		t.Errorf("with the built-in backend: %+v", got)
	}
	if got := run("nice", "19"); got.Backend.Name != "nice" || got.Stdout != "19" || got.Backend.Metadata["cpu_ms"] == "" {
		t.Errorf("with the example: %+v", got)
	}
	if got := run("nice", "very"); got.Error == nil || !strings.Contains(got.Error.Message, "give a number from 0 to 19") {
		t.Errorf("with a bad config: %+v", got)
	}
}

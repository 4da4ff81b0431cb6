//go:build unix

package acceptance

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/internal/testbin"
)

// in runs a command in dir, with more variables, and returns its output.
func in(t testing.TB, dir string, variables []string, name string, args ...string) string {
	t.Helper()
	cmd := exec.Command(name, args...)
	cmd.Dir = dir
	cmd.Env = append(cmd.Environ(), variables...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", name, args, err, output)
	}
	return string(output)
}

func checkout(t *testing.T) string {
	dir, err := filepath.Abs("../..")
	must(t, err)
	return dir
}

func TestOneInstalledBinaryRunsTheMainJob(t *testing.T) {
	t.Parallel()
	bin, empty := t.TempDir(), t.TempDir()
	in(t, checkout(t), []string{"GOBIN=" + bin, "CGO_ENABLED=0"}, "go", "install", "./cmd/toolhost")
	state := []string{"XDG_STATE_HOME=" + t.TempDir()}
	t.Cleanup(func() { removeAll(strings.TrimPrefix(state[0], "XDG_STATE_HOME=")) })
	toolhost := filepath.Join(bin, "toolhost")
	in(t, empty, state, toolhost, "init")
	if output := in(t, empty, state, toolhost, "run", "--", "ls"); output != "toolhost.hcl\n" {
		t.Errorf("ls printed %q", output)
	}
}

func TestTheReadmesFirstCommandShowsTheSandboxOrSaysThereIsNone(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	state := t.TempDir()
	t.Cleanup(func() { removeAll(state) })
	variables := []string{"XDG_STATE_HOME=" + state, "TOOLHOST=" + testbin.Path(t, "cmd/toolhost")}
	first, _, _ := strings.Cut(codeBlock.FindStringSubmatch(read(t, "../../README.md"))[2], "#")

	if output := in(t, checkout(t), variables, "sh", "-c", first); !strings.Contains(output, `"confinement": "hardened"`) {
		t.Errorf("with a sandbox, it printed:\n%s", output)
	}

	// The limit holds only inside the new user namespace, and leaves no room for a sandbox.
	const noSandbox = "echo 0 >/proc/sys/user/max_user_namespaces; "
	variables[0] += "/other" // The probe's finding is kept in the state folder.
	output := in(t, checkout(t), variables, "unshare", "--user", "--map-root-user", "sh", "-c", noSandbox+first)
	for _, want := range []string{"There is no sandbox here", `"confinement": "baseline"`, "go version go"} {
		if !strings.Contains(output, want) {
			t.Errorf("without a sandbox, there is no %q in:\n%s", want, output)
		}
	}
}

func TestTheEmbeddingExampleBuildsAsAModuleOfItsOwn(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS("../../examples/embed")))
	for _, name := range []string{"go.mod", "go.sum"} {
		content, err := os.ReadFile(filepath.Join(checkout(t), name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o644))
	}
	toolhost := strings.TrimSuffix(module, "/")
	in(t, dir, nil, "go", "mod", "edit", "-module=example.com/agent", "-require="+toolhost+"@v0.0.0", "-replace="+toolhost+"="+checkout(t))
	output := in(t, dir, []string{"GOPROXY=off", "GOWORK=off", "CGO_ENABLED=0"}, "go", "run", ".")
	for _, want := range []string{"tool: text_count", "3 words", "<untrusted_stdout>\ngo version go", "approved: true", "approval_refused", "executable_not_allowed"} {
		if !strings.Contains(output, want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
}

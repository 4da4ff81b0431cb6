//go:build linux

package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/redaction/evidence"
)

var runTrue = host.Request{Executable: "true"}

// This test binary never calls builtin.Init, so a host has only what it is given.
func TestAHostWithPluginsAloneHasNoProbeAndNoJobs(t *testing.T) {
	plugins := map[string]string{
		config.LocalSpawn: testbin.Path(t, "plugins/process-local"), config.LinuxSandbox: testbin.Path(t, "plugins/process-sandbox"),
	}
	open := func(backend, binary string) *host.Host {
		policy, err := config.Load(newProject(t, backend, allowTrue).file)
		must(t, err)
		h, err := host.Open(policy, host.Options{Plugins: plugins, Binary: binary})
		must(t, err)
		t.Cleanup(h.Close)
		return h
	}
	local := open(config.LocalSpawn, "")
	if ran, job := local.Run(t.Context(), runTrue), local.Start(t.Context(), runTrue); ran.Error != nil || job.Error == nil || job.Error.Code != evidence.CodeToolNotExposed {
		t.Errorf("a call: %v, a job: %v", ran.Error, job.Error)
	}
	for binary, want := range map[string]governance.Confinement{"": governance.Baseline, testbin.Path(t, "cmd/toolhost"): governance.Hardened} {
		h := open(config.LinuxSandbox, binary)
		if status, result := h.Status(t.Context()), h.Run(t.Context(), runTrue); status.Applied != want || (result.Error == nil) != (want == governance.Hardened) {
			t.Errorf("with the binary %q: %+v, and a call: %v", binary, status, result.Error)
		}
	}
}

func TestAFindingDoesNotOutliveItsPlugin(t *testing.T) {
	needSandbox(t)
	plugin := filepath.Join(t.TempDir(), "plugin")
	install := func(folder string) {
		_ = os.Remove(plugin)
		must(t, os.Symlink(testbin.Path(t, folder), plugin))
	}
	p := newProject(t, config.LinuxSandbox, allowTrue)
	text := strings.Replace(read(t, p.file), config.LinuxSandbox, "mine", 1)
	must(t, os.WriteFile(p.file, []byte(text+"\nbackend \"mine\" {\npath = \""+plugin+"\"\nconfig = { claim = \"everything\" }\n}\n"), 0o644))

	install("plugins/process-sandbox")
	if status := p.open().Status(t.Context()); status.Applied != governance.Hardened {
		t.Fatalf("the real sandbox: %+v", status)
	}
	read(t, filepath.Join(p.state(), "probe.json"))
	install("internal/testplugin")
	if status := p.open().Status(t.Context()); status.Applied != governance.Baseline || status.Available {
		t.Errorf("a plugin that only claims: %+v", status)
	}
}

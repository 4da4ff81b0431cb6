package config

import (
	"maps"
	"slices"

	"github.com/toolhost/toolhost/governance"
)

// checkUnusedConfinement refuses a policy that describes a confinement, and
// then runs its programs without any.
func (v *validator) checkUnusedConfinement() {
	// Another error may be the reason why the backend is not the one meant.
	if v.Process.Backend != LocalSpawn || len(v.findings) > 0 {
		return
	}
	const summary = "Sandbox setting has no effect"
	const detail = `local_spawn confines nothing, so %s would not hold. Set process.backend = "linux_sandbox", or remove the setting.`
	sandbox := v.Sandbox
	// The default's value may be spelled out, but only beside the default's backend.
	forgotten := v.File != "" && !v.isWritten("process.backend")
	for _, setting := range []struct {
		key key
		set bool
	}{
		{"sandbox.network", !sandbox.HostNetwork && forgotten && v.isWritten("sandbox.network")},
		{"sandbox.processes", sandbox.Processes > 0},
		{"sandbox.memory_bytes", sandbox.MemoryBytes > 0},
		{"sandbox.cpu_time", sandbox.CPUTime > 0},
		{"sandbox.file_bytes", sandbox.FileBytes > 0},
		{"sandbox.open_files", sandbox.OpenFiles > 0},
	} {
		if setting.set {
			v.add(setting.key, summary, detail, setting.key)
		}
	}
}

// isWritten reports whether the policy's file has a setting or block.
func (p *Policy) isWritten(k key) bool {
	if p.source == nil {
		return false
	}
	_, written := p.source.places[k]
	return written
}

// reviewIdleSettings warns of settings that do nothing until another one is changed.
func (r *reviewer) reviewIdleSettings() {
	const summary = "Setting has no effect"
	for _, name := range slices.Sorted(maps.Keys(r.Backends)) {
		if r.Process.Backend == LocalSpawn && !r.isWritten("process.backend") && !r.servesNode(name) {
			r.add(key("backend").named(name), "Backend is not used", `Programs run on local_spawn, unconfined. Set process.backend = %q, or to "local_spawn" if that is meant.`, name)
		}
	}
	shell := r.Shell
	if !shell.Allow && !r.isWritten("shell.allow") && (shell.ExposeTool || shell.Approval != governance.AskAlways) {
		r.add("shell", summary, "The shell is off. Add allow = true, or allow = false if that is meant.")
	}
	if shell.AllowUntrusted && shell.Approval == governance.AskAlways {
		r.add("shell.allow_untrusted", summary, `With approval = "always", every command asks. Set approval to "rules" or "never", or remove this.`)
	}
	if r.HardeningProfile == governance.Hardened && r.Process.Backend == LocalSpawn && !r.hardened() {
		r.add("toolrunner.hardening_profile", "Setting confines nothing", `It is only reported, and programs run unconfined. `+
			`To confine them, set backend = "linux_sandbox" and required_confinement = "hardened" in process.`)
	}
	if !r.Process.UseProcessTree && r.Process.Backend == LinuxSandbox {
		r.add("process.use_process_tree", summary, "In the sandbox, a program's descendants always end with it. Remove this, and start a job for what must run on.")
	}
}

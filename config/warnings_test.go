//go:build unix

package config_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestWarnings(t *testing.T) {
	dir := project(t, "work/build.sh", "bin/ls", "bin/python3.12", "bin/xargs", "bin/find", "bin/busybox", "far/tool", "open/tool")
	in := func(name string) string { return filepath.Join(dir, name) }
	must(t, os.Symlink("python3.12", in("bin/snake")))
	must(t, os.Symlink("busybox", in("bin/wc")))
	must(t, os.Symlink("../far/tool", in("bin/linked")))
	must(t, os.Chmod(in("open/tool"), 0o777))
	must(t, os.WriteFile(in("bin/data"), nil, 0o644))
	must(t, os.WriteFile(in("team.hcl"), []byte(`executable "wc" { decision = "deny" }`), 0o644))
	t.Setenv("SHORT", "abc")
	t.Setenv("LONG", strings.Repeat("ab", 10))

	process := func(settings string) string {
		return "process {\nroot = \"work\"\nsearch_paths = [\"bin\"]\n" + settings + "\n}\nexecutable \"ls\" {}\n"
	}
	allow := func(ids string) string {
		return "tools { allow = [" + ids + "] }\nprofile \"default\" { allow = [\"process.run\"] }\n"
	}
	exposed := allow(`"process.run"`)
	baseline := process("") + exposed
	sandboxed := process("backend = \"linux_sandbox\"\nrequired_confinement = \"hardened\"") + exposed
	asking := func(name, rules string) string {
		return baseline + "executable \"" + name + "\" {\ndecision = \"ask\"\n" + rules + "\n}"
	}
	besideDeny := func(decision string) string {
		return baseline + "include = [\"team.hcl\"]\nexecutable \"wc\" {\nrule \"r\" { decision = \"" + decision + "\" }\n}"
	}
	for text, want := range map[string]string{
		besideDeny("allow"):               "Included deny is loosened",
		besideDeny("deny"):                "",
		baseline:                          "",
		sandboxed:                         "",
		baseline + `executable "gone" {}`: "Program is not installed",
		baseline + `executable "gone" { decision = "deny" }`:                                                 "",
		baseline + `executable "d" { path = "${config_dir}/bin/data" }`:                                      "Program cannot be run",
		baseline + `executable "l" { path = "${config_dir}/bin/ls" }`:                                        "Two entries for one program",
		baseline + `executable "python3.12" {}`:                                                              "Interpreter allowed with any arguments",
		baseline + `executable "snake" {}`:                                                                   "Interpreter allowed with any arguments",
		baseline + `executable "wc" {}`:                                                                      "",
		sandboxed + `executable "python3.12" {}`:                                                             "",
		asking("python3.12", ""):                                                                             "",
		asking("python3.12", `rule "r" { decision = "allow" }`):                                              "Interpreter allowed with any arguments",
		asking("python3.12", "rule \"r\" {\ndecision = \"allow\"\nflags = [\"-V\"]\noperands = \"none\"\n}"): "",
		asking("find", `rule "r" { decision = "allow" }`):                                                    "",
		baseline + `executable "find" {}`:                                                                    "Wrapper allowed with any arguments",
		asking("wc", "rule \"a\" { decision = \"allow\" }\nrule \"d\" { decision = \"deny\" }"):              "Rule can never match",
		asking("wc", "allow_untrusted = true"):                                                               "Setting has no effect",
		baseline + `shell { expose_tool = true }`:                                                            "Setting has no effect",
		baseline + "shell {\nallow = false\nexpose_tool = true\n}":                                           "",
		baseline + "shell {\nallow = true\nallow_untrusted = true\n}":                                        "Setting has no effect",
		baseline + `toolrunner { hardening_profile = "hardened" }`:                                           "Setting confines nothing",
		baseline + `backend "b" { path = "bin/ls" }`:                                                         "Backend is not used",
		process("backend = \"linux_sandbox\"\nuse_process_tree = false") + exposed:                           "Setting has no effect",
		baseline + `executable "xargs" {}`:                                                                   "Wrapper allowed with any arguments",
		baseline + `executable "b" { path = "${config_dir}/work/build.sh" }`:                                 "Writable program allowed with any arguments",
		baseline + `executable "t" { path = "${config_dir}/open/tool" }`:                                     "Writable program allowed with any arguments",
		baseline + `executable "t" { path = "${config_dir}/far/tool" }`:                                      "",
		sandboxed + `executable "t" { path = "${config_dir}/far/tool" }`:                                     "Program is not visible in the sandbox",
		sandboxed + `executable "linked" {}`:                                                                 "Program is not visible in the sandbox",
		sandboxed + "executable \"linked\" {}\nsandbox { read = [\"far\"] }":                                 "",
		sandboxed + `sandbox { hide = ["bin"] }`:                                                             "Program is not visible in the sandbox",
		process(`backend = "local_spawn"`) + exposed + `sandbox { network = "none" }`:                        "Sandbox setting has no effect",
		baseline + `sandbox { read = ["far"] }`:                                                              "Sandbox block has no effect",
		sandboxed + `sandbox { hide = ["b*"] }`:                                                              "Program is not visible in the sandbox",
		sandboxed + `sandbox { write = ["gone"] }`:                                                           "Writable path does not exist",
		sandboxed + `sandbox { protect = ["build.sh"] }`:                                                     "Path starts at the policy's folder",
		baseline + `environment { overrides = ["LD_PRELOAD"] }`:                                              "Override can run other code",
		baseline + `environment { overrides = ["PATH", "RUST_LOG"] }`:                                        "Override can run other code",
		baseline + `environment { secrets = ["SHORT", "LONG"] }`:                                             "Secret is too short to mask sensibly",
		baseline + `environment { secrets = ["UNSET_HERE"] }`:                                                "Secret is not set",
		baseline + "shell {\nallow = true\nexecutable = \"bin/gone\"\n}":                                     "Shell is not installed",
		process(`backend = "b"`) + exposed + `backend "b" { path = "gone" }`:                                 "Backend is not installed",
		process("") + allow(`"process.run", "process.shel"`):                                                 "Unknown tool ID",
		process("") + allow(`"process.run", "process.*"`):                                                    "Wildcard does not enable process tools",
		process("") + allow(`"process.run", "*"`):                                                            "",
		process("") + allow(``):                                                                              "No process tool is exposed",
		process(`required_confinement = "hardened"`) + exposed:                                               "No process tool is exposed",
		sandboxed + `sandbox { network = "host" }`:                                                           "No process tool is exposed",
		baseline + `state_mode = "shared"`:                                                                   "No process tool is exposed",
		strings.Replace(baseline, `"work"`, `"."`, 1) + "":                                                   "Policy lies under its own root; Writable program allowed with any arguments",
		strings.Replace(sandboxed, `"work"`, `"."`, 1):                                                       "",
	} {
		var got []string
		for _, warning := range parse(t, dir, text).Warnings() {
			got = append(got, warning.Summary)
			if !strings.Contains(warning.String(), strings.Split(text, "\n")[warning.Line-1]) {
				t.Errorf("no excerpt in:\n%s", warning)
			}
		}
		if slices.Sort(got); strings.Join(got, "; ") != want {
			t.Errorf("got %q, want %q for:\n%s", got, want, text)
		}
	}
}

func TestAModelsNameForAToolPointsToItsID(t *testing.T) {
	warnings := parse(t, project(t), rootHere+`tools { allow = ["run_shell"] }`).Warnings()
	if last := warnings[len(warnings)-1]; last.Line != 2 || !strings.Contains(last.Detail, `Did you mean "process.shell"?`) {
		t.Errorf("got %v", warnings)
	}
}

//go:build unix

package config_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

const withPrograms = "process {\nroot = \"work\"\nsearch_paths = [\"bin\"]\n}\n"

func ruleFor(program, decision string, settings ...string) string {
	return fmt.Sprintf("executable %q {\ndecision = \"ask\"\nrule \"r\" {\ndecision = %q\n%s\n}\n}", program, decision, strings.Join(settings, "\n"))
}

func TestWhatCannotMeanWhatItSeemsToIsRefused(t *testing.T) {
	dir := project(t, "work/", "bin/git", "bin/curl")
	denied := func(label string) string { return fmt.Sprintf(`executable %q { decision = "deny" }`, label) }
	flag := func(program, text string) string { return ruleFor(program, "deny", fmt.Sprintf("flags = [%q]", text)) }
	subcommand := func(program, text string) string {
		return ruleFor(program, "deny", fmt.Sprintf("subcommands = [%q]", text))
	}
	pattern := func(text string) string { return fmt.Sprintf("redaction { patterns = { a = %q } }", text) }
	for want, texts := range map[string][]string{
		"put what follows it in a rule": {denied("git commit"), denied("git "), denied("git\tcommit"), denied("git\u200b"), denied("git:commit"), denied("Bash(git)"),
			denied(dir + "/bin/git commit"), denied(dir + "/bin/git -C /x"), denied("/gone/git commit"), `executable "g" { path = "git commit" }`},
		"by its full name":     {denied("cur*"), denied("python?"), denied("curl|wget"), denied("curl,wget"), denied("^rm$"), denied("/opt/*/x")},
		"only a name for path": {`executable "git commit" { path = "git" }`, `executable "g*" { path = "git" }`},
		"deny none":            {denied(dir + "/bin")},

		`as in "-r", "-f"`:       {flag("rm", "-rf"), flag("git", "-fdx"), flag("curl", "-XPOST"), ruleFor("/bin/tar", "ask", `flags = ["-xzf PATH"]`)},
		"named in full":          {flag("git", "--force*"), flag("git", "-*"), flag("git", "-f,--force"), flag("git", "-f|--force"), flag("git", "--[no-]verify"), flag("cc", "-I/usr")},
		"one value from another": {flag("curl", "-X POST"), flag("git", "--force=true"), flag("rm", "-r -f"), flag("rm", "rf")},
		"plain characters":       {flag("git", "-–force"), flag("git", "--force\u200b"), subcommand("git", "cherry‑pick")},

		`flags = ["-x", "--extract"]`: {subcommand("tar", "tar xf"), subcommand("tar", "xf"), subcommand("jar", "x")},
		`Write "push".`:               {subcommand("git", "git push"), subcommand("/usr/bin/git", "git push"), subcommand("git", "/usr/bin/git push")},
		`Write "tf".`:                 {ruleFor("tar", "allow", `subcommands = ["tar tf"]`)},
		"Leave subcommands out":       {subcommand("rm", "rm")},
		"with no pattern":             {subcommand("git", "push|pull"), subcommand("git", "push, pull"), subcommand("git", "^push"), subcommand("git", "push <remote>"), subcommand("git", "push *")},
		"allow every subcommand":      {ruleFor("git", "allow", "subcommands = []")},

		"sandbox.hide":           {ruleFor("cat", "deny", `operands = ["*.pem"]`), ruleFor("cat", "allow", `operands = "src/**"`)},
		"wherever its operands":  {ruleFor("cat", "deny", `operands = "paths"`)},
		"in the flags of a rule": {`executable "ls" { flags = ["-l"] }`},
		"allowed all the same":   {strings.Replace(ruleFor("cat", "allow", `operands = "paths"`), "ask", "allow", 1)},

		`"process.shell"`:     {`tools { deny = ["run_shell"] }`, `tools { deny = ["shell"] }`, `profile "p" { deny = ["process.shel"] }`, `tools { deny = ["mcp__toolhost__run_shell"] }`},
		"can match no tool":   {`tools { deny = ["Bash"] }`, `tools { deny = ["process.{run,shell}"] }`, `tools { deny = ["process."] }`},
		"denies nothing":      {`tools { deny = ["process.exec"] }`},
		"tools, not programs": {`tools { deny = ["curl"] }`},
		"Invalid bundle":      {`tools { bundles = ["*"] }`},

		"by its bare name": {`environment { overrides = ["APP_*"] }`, `environment { secrets = ["$TOKEN"] }`, `environment { secrets = ["A B"] }`},
		"No shell reads":   {`environment { base = { PATH = "$PATH:/x" } }`, `environment { base = { A = "x;%A%" } }`, `state_dir = "$XDG_STATE_HOME/x"`, `state_dir = "%TEMP%/x"`},

		"within one line": {pattern(`BEGIN\nEND`)},
		"only the prefix": {pattern("sk-*")},
		"The slashes":     {pattern("/cust-[0-9]+/i")},
		"backspace":       {`redaction { patterns = { a = "\u0008a" } }`},

		"would not hold": {`sandbox { network = "none" }`, `sandbox { memory_bytes = "1GiB" }`},
	} {
		for _, text := range texts {
			if got := refused(t, filepath.Join(dir, "toolhost.hcl"), withPrograms+text, want); strings.Count(got, "Error: ") != 1 {
				t.Errorf("one fault gave several errors:\n%s", got)
			}
		}
	}
}

func TestWhatOnlyLooksOddLoads(t *testing.T) {
	dir := project(t, "work/", "bin/my tool")
	for _, text := range []string{
		`executable "my tool" {}`, `executable "[" {}`, `executable ":" {}`, `executable "g++" {}`, `executable "/Applications/My App/My App" {}`,
		ruleFor("find", "deny", `flags = ["-exec", "-ok"]`), ruleFor("cc", "allow", `flags = ["-Wl,-s", "-I/usr/include", "-?"]`), ruleFor("ls", "allow", `flags = ["-la"]`),
		ruleFor("git", "allow", `subcommands = ["show HEAD^", "rev-parse @{u}"]`), ruleFor("tar", "allow", `subcommands = ["tf"]`),
		ruleFor("kubectl", "allow", `subcommands = ["get pods,jobs"]`, `match = ["kubectl get pods,jobs"]`),
		ruleFor("npm", "deny", `subcommands = ["npm"]`, `match = ["npm npm"]`),
		`tools { deny = ["web.*", "deploy"] }`, `environment { base = { PS1 = "$PWD> ", "ProgramFiles(x86)" = "x" } }`,
		`redaction { patterns = { a = "/home/[a-z]+/", b = "sk-\\S*" } }`,
	} {
		parse(t, dir, withPrograms+text)
	}
}

func TestAReasonHoldsNoValueFromEnv(t *testing.T) {
	dir := project(t, "work/", "bin/")
	t.Setenv("HIDDEN", "marmalade")
	for expression, want := range map[string]string{
		`env("HIDDEN")`: "(a value from env)",
		`"Ask ${upper(env("HIDDEN"))}, or ${lower("ME")}."`:        "Ask (a value from env), or me.",
		`env("HIDDEN") == "" ? "Unset." : "Set: ${env("HIDDEN")}"`: "Set: (a value from env)",
		`[for x in [env("HIDDEN")] : "a ${x}"][0]`:                 "(a value from env)",
		`"%{for x in [env("HIDDEN")]}${x}%{endfor}!"`:              "(a value from env)!",
	} {
		if got := parse(t, dir, withPrograms+ruleFor("git", "deny", "reason = "+expression)).Executables[0].Rules[0].Reason; got != want {
			t.Errorf("%s: got %q, want %q", expression, got, want)
		}
	}
}

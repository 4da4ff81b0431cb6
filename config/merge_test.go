package config_test

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/workspace"
)

const hardenedHere = "process {\nroot = \".\"\nbackend = \"linux_sandbox\"\nrequired_confinement = \"hardened\"\n}\n"

// folderWith makes a folder with files that a policy can include.
func folderWith(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := project(t)
	for name, text := range files {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return dir
}

// forModel returns the decision on a command line in an untrusted call.
func forModel(t *testing.T, p *config.Policy, line string) governance.Decision {
	t.Helper()
	words := strings.Fields(line)
	at := slices.IndexFunc(p.Executables, func(e governance.Executable) bool { return e.Label == words[0] })
	if at < 0 {
		return governance.Deny
	}
	judge := governance.NewJudge(p.Executables, p.Shell, nil, workspace.New(p.Process.Root, nil, p.Executables))
	return judge.Command(at, p.Process.Root, words[1:]).Driven(governance.Untrusted, true).Decision
}

func TestAFileForAnotherSystemGivesNothing(t *testing.T) {
	here, other := "only_on = \"unix\"\n", "only_on = \"windows\"\n"
	if runtime.GOOS == "windows" {
		here, other = other, here
	}
	for text, want := range map[string]string{
		"process { required_confinement = \"hardened\" }": "make",
		"use \"rust\" {}":          "cargo",
		"include = [\"more.hcl\"]": "cargo",
	} {
		for _, onlyOn := range []string{here, other} {
			dir := folderWith(t, map[string]string{"system.hcl": onlyOn + text, "more.hcl": `use "rust" {}`})
			p := parse(t, dir, rootHere+"include = [\"system.hcl\"]\nuse \"c\" {}")
			got := forModel(t, p, want)
			if gives := got == governance.Allow || want == "cargo" && got == governance.Ask; gives != (onlyOn == here) {
				t.Errorf("%s%s: %s is %s", onlyOn, text, want, got)
			}
		}
	}
	parse(t, project(t), rootHere+"only_on = null")
	parse(t, folderWith(t, map[string]string{"system.hcl": other + `include = ["missing.hcl"]`}), rootHere+`include = ["system.hcl"]`)
}

func TestAFileWinsOverOneThatAnotherIncludesToo(t *testing.T) {
	const rule = "executable \"git\" {\ndecision = \"ask\"\nrule \"read\" {\ndecision = \"allow\"\nallow_untrusted = true\nsubcommands = [\"NAME\"]\n}\n}\n"
	dir := folderWith(t, map[string]string{
		"base.hcl":  strings.Replace(rule, "NAME", "log", 1) + `limits { timeout = "9m" }`,
		"team.hcl":  strings.Replace(rule, "NAME", "status", 1) + "include = [\"base.hcl\"]\nlimits { timeout = \"1m\" }",
		"other.hcl": `include = ["base.hcl"]`,
	})
	for _, files := range []string{`"team.hcl", "base.hcl"`, `"base.hcl", "team.hcl"`, `"other.hcl", "team.hcl"`, `"team.hcl", "other.hcl"`} {
		p := parse(t, dir, rootHere+"include = ["+files+"]")
		if p.Limits.Timeout != time.Minute || forModel(t, p, "git status") != governance.Allow || forModel(t, p, "git log") != governance.Ask {
			t.Errorf("%s: %v, %+v", files, p.Limits.Timeout, p.Executables)
		}
	}
}

func TestBlocksForOneProgramAddUp(t *testing.T) {
	dir := folderWith(t, map[string]string{
		"allows.hcl": "include = [\"asks.hcl\"]\nexecutable \"x\" {\ndecision = \"allow\"\nallow_untrusted = true\n}",
		"asks.hcl":   `executable "x" { decision = "ask" }`,
	})
	const denyClean = "rule \"clean\" {\ndecision = \"deny\"\nsubcommands = [\"clean\"]\n}\n"
	for _, c := range []struct {
		policy, line string
		want         governance.Decision
	}{
		// A block that says where a program is decides nothing.
		{hardenedHere + "use \"git\" {}\nexecutable \"git\" { path = \"git2\" }", "git commit", governance.Allow},
		{rootHere + "include = [\"allows.hcl\"]\nexecutable \"x\" { path = \"y\" }", "x", governance.Allow},
		{rootHere + "baseline {\nexecutable \"x\" { path = \"y\" }\n}\nexecutable \"x\" { decision = \"deny\" }", "x", governance.Deny},
		{rootHere + "baseline {\nexecutable \"x\" {}\n}\nexecutable \"x\" { decision = \"deny\" }", "x", governance.Ask},
		{rootHere + "baseline {\nexecutable \"x\" { allow_untrusted = true }\n}\nexecutable \"x\" { decision = \"deny\" }", "x", governance.Allow},
		// What is written holds over what a toolchain gives.
		{hardenedHere + "use \"c\" {}\nexecutable \"make\" {\n" + denyClean + "}", "make", governance.Allow},
		{hardenedHere + "use \"c\" {}\nexecutable \"make\" {\nallow_untrusted = false\n" + denyClean + "}", "make", governance.Ask},
	} {
		if got := forModel(t, parse(t, dir, c.policy), c.line); got != c.want {
			t.Errorf("%s\n%s: %s, want %s", c.policy, c.line, got, c.want)
		}
	}
}

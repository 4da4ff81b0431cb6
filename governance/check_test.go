package governance_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	g "github.com/toolhost/toolhost/governance"
)

func places(problems []g.Problem) string {
	var out []string
	for _, p := range problems {
		out = append(out, fmt.Sprintf("%d:%s:%d%s", p.Rule, p.Attribute, p.Index, map[bool]string{true: "?"}[p.Warning]))
	}
	return strings.Join(out, " ")
}

func TestCheckExecutable(t *testing.T) {
	rule := func(name string, d g.Decision, subcommands, flags string) g.Rule {
		return g.Rule{Name: name, Decision: d, Subcommands: list(subcommands), Flags: list(flags)}
	}
	for name, c := range map[string]struct {
		entry g.Executable
		want  string
	}{
		"no rules":              {entry("x", ""), ""},
		"rules need a decision": {entry("x", "", rule("a", g.Allow, "", "")), "-1:decision:-1"},
		"decisions":             {entry("x", "yes", rule("a", "", "", ""), rule("b", "Deny", "", "")), "-1:decision:-1 0:decision:-1 1:decision:-1"},
		"names":                 {entry("x", g.Ask, rule("a", g.Allow, "", ""), rule("a", g.Allow, "", ""), rule("", g.Allow, "", "")), "1::-1 2::-1"},
		"flags":                 {entry("x", g.Ask, rule("a", g.Allow, "", "-a, b, -o FILE, --, --x=y, -n  VALUE, *")), "0:flags:1 0:flags:2 0:flags:3 0:flags:4"},
		"any leading flag":      {g.Executable{Label: "x", Flags: list("-C PATH, *")}, "-1:flags:1"},
		"subcommands":           {entry("x", g.Ask, rule("a", g.Deny, "ok go,  , push --force, *", "")), "0:subcommands:1 0:subcommands:2 0:subcommands:3"},
		"operands":              {entry("x", g.Ask, g.Rule{Name: "a", Decision: g.Allow, Operands: "path", MaxOperands: new(-1)}), "0:operands:-1 0:max_operands:-1"},
		"idle settings":         {entry("x", g.Ask, g.Rule{Name: "a", Decision: g.Deny, Operands: g.PathOperands, AllowUntrusted: true}), "0:operands:-1 0:allow_untrusted:-1?"},
		"idle limit":            {entry("x", g.Ask, g.Rule{Name: "a", Decision: g.Allow, Operands: g.NoOperands, MaxOperands: new(1)}), "0:max_operands:-1?"},
		"overruled":             {entry("x", g.Ask, rule("a", g.Allow, "stash list", ""), rule("b", g.Ask, "stash", "")), "0::-1?"},
		"overruled by flag":     {entry("x", g.Ask, rule("a", g.Ask, "push", "-f"), rule("b", g.Deny, "", "-f, -d")), "0::-1?"},
		"partly overruled":      {entry("x", g.Ask, rule("a", g.Allow, "log, push", ""), rule("b", g.Deny, "push", "")), ""},
		"narrower deny":         {entry("x", g.Ask, rule("a", g.Allow, "push", "-f"), rule("b", g.Deny, "push", "-f")), ""},
	} {
		if got := places(g.CheckExecutable(c.entry)); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestCheckExamples(t *testing.T) {
	for _, c := range []struct {
		decision        g.Decision
		match, notMatch string
		want, detail    string
	}{
		{g.Allow, `git log -n 5 "my file", /usr/bin/git -C sub log *.go`, "git log ../x, git, git log ~/x", "", ""},
		{g.Allow, "git log, git log --all", "", "0:match:1", `does not list the option "--all"`},
		{g.Allow, "git", "", "0:match:0", "lacks the rule's subcommands"},
		{g.Allow, "", "git log", "0:not_match:0", "should not match"},
		{g.Deny, "git log -pn5", "git log", "", ""},
		{g.Deny, "git log", "git log -n", "0:match:0 0:not_match:0", "lacks the rule's subcommands or flags"},
		{g.Allow, "", "log, git log $X, git log; ls, git 'log, X=1,  , ''", "0:not_match:0 0:not_match:1 0:not_match:2 0:not_match:3 0:not_match:4 0:not_match:5 0:not_match:6", "starts with git"},
	} {
		e := entry("git", g.Ask, g.Rule{Name: "r", Decision: c.decision, Subcommands: list("log"), Flags: list("-n VALUE"),
			Operands: g.PathOperands, Match: list(c.match), NotMatch: list(c.notMatch)})
		e.Flags = list("-C PATH")
		problems := g.CheckExamples(e, filepath.IsLocal)
		if places(problems) != c.want || c.want != "" && !strings.Contains(problems[0].Detail, c.detail) {
			t.Errorf("%+v: got %+v", c, problems)
		}
	}
}

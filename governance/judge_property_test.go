package governance_test

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	g "github.com/toolhost/toolhost/governance"
)

var strictness = map[g.Decision]int{g.Allow: 1, g.Ask: 2, g.Deny: 3}

func some(items string, most int) *rapid.Generator[[]string] {
	return rapid.SliceOfN(rapid.SampledFrom(list(items)), 0, most)
}

var (
	decisions = rapid.SampledFrom([]g.Decision{g.Allow, g.Ask, g.Deny})
	arguments = some("log, stash, list, drop, -a, -b, -ab, -n, -n5, -o, -ox, --out, --output=x, -exec, -C, --, -, sub, out, ../x", 5)
	rules     = rapid.Custom(func(t *rapid.T) g.Rule {
		return g.Rule{
			Name:           "r",
			Decision:       decisions.Draw(t, "decision"),
			Subcommands:    some("log, stash, stash list, stash drop", 2).Draw(t, "subcommands"),
			Flags:          some("*, -a, -b, -n VALUE, -o PATH, --output PATH, -exec", 3).Draw(t, "flags"),
			Operands:       rapid.SampledFrom([]g.Operands{"", g.NoOperands, g.PathOperands}).Draw(t, "operands"),
			MaxOperands:    rapid.Ptr(rapid.IntRange(0, 2), true).Draw(t, "max"),
			AllowUntrusted: rapid.Bool().Draw(t, "untrusted"),
		}
	})
	entries = rapid.Custom(func(t *rapid.T) g.Executable {
		return g.Executable{Label: "git", Decision: decisions.Draw(t, "default"), Flags: some("-C PATH, -a", 2).Draw(t, "leading"),
			Rules: rapid.SliceOfN(rules, 0, 4).Draw(t, "rules")}
	})
)

func (p project) with(e g.Executable) project {
	p.entries = []g.Executable{e}
	return p
}

func TestAddingADenyNeverAllowsMore(t *testing.T) {
	p := newProject(t)
	rapid.Check(t, func(t *rapid.T) {
		before, deny := entries.Draw(t, "entry"), rules.Draw(t, "deny")
		deny.Decision = g.Deny
		after := before
		after.Rules = slices.Insert(slices.Clone(before.Rules), rapid.IntRange(0, len(before.Rules)).Draw(t, "at"), deny)
		shell := g.Shell{Approval: rapid.SampledFrom([]g.ShellApproval{g.AskByRules, g.AskNever}).Draw(t, "mode")}
		was, is := p.with(before).judge(shell), p.with(after).judge(shell)
		for range 20 {
			argv := arguments.Draw(t, "argv")
			text := "git " + strings.Join(argv, " ") + rapid.SampledFrom([]string{"", " $X", " >x", "; $X"}).Draw(t, "tail")
			shellWas, _, _ := was.Shell(text, p.root, []string{p.bin}, nil)
			shellIs, _, _ := is.Shell(text, p.root, []string{p.bin}, nil)
			for _, pair := range [][2]g.Verdict{{was.Command(0, p.root, argv), is.Command(0, p.root, argv)}, {shellWas, shellIs}} {
				if strictness[pair[1].Decision] < strictness[pair[0].Decision] || pair[1].AllowUntrusted && !pair[0].AllowUntrusted {
					t.Fatalf("%q: %+v became %+v", text, pair[0], pair[1])
				}
			}
		}
	})
}

func TestRuleOrderAndEntryPointDoNotMatter(t *testing.T) {
	p := newProject(t)
	rapid.Check(t, func(t *rapid.T) {
		e := entries.Draw(t, "entry")
		shuffled := e
		shuffled.Rules = rapid.Permutation(e.Rules).Draw(t, "order")
		judge, other := p.with(e).judge(g.Shell{}), p.with(shuffled).judge(g.Shell{Approval: g.AskByRules})
		for range 20 {
			argv := arguments.Draw(t, "argv")
			want := judge.Command(0, p.root, argv)
			viaShell, _, _ := other.Shell("git "+strings.Join(argv, " "), p.root, []string{p.bin}, nil)
			for _, got := range []g.Verdict{other.Command(0, p.root, argv), viaShell} {
				if got.Decision != want.Decision || got.AllowUntrusted != want.AllowUntrusted {
					t.Fatalf("%q: %+v, want %+v", argv, got, want)
				}
			}
		}
	})
}

func TestTheStrictestMatchingRuleDecides(t *testing.T) {
	p := newProject(t)
	rapid.Check(t, func(t *rapid.T) {
		e := entries.Draw(t, "entry")
		for range 20 {
			argv := arguments.Draw(t, "argv")
			var strictest g.Decision
			for i := range e.Rules {
				alone := e
				alone.Rules = e.Rules[i : i+1]
				if v := p.with(alone).judge(g.Shell{}).Command(0, p.root, argv); v.Rule != "" && strictness[v.Decision] > strictness[strictest] {
					strictest = v.Decision
				}
			}
			if got := p.with(e).judge(g.Shell{}).Command(0, p.root, argv); got.Decision != cmp.Or(strictest, e.Decision) {
				t.Fatalf("%q: %+v, but the strictest rule says %q", argv, got, strictest)
			}
		}
	})
}

func TestAnExpansionIsDeniedIfAnyValueWouldBe(t *testing.T) {
	p := newProject(t)
	rapid.Check(t, func(t *rapid.T) {
		judge := p.with(entries.Draw(t, "entry")).judge(g.Shell{Approval: g.AskNever})
		for range 20 {
			argv := append(arguments.Draw(t, "argv"), "sub")
			if judge.Command(0, p.root, argv).Decision != g.Deny {
				continue
			}
			at := rapid.IntRange(0, len(argv)-1).Draw(t, "at")
			hidden := slices.Clone(argv)
			hidden[at] = argv[at][:rapid.IntRange(0, len(argv[at])).Draw(t, "known")] + rapid.SampledFrom([]string{`"$X"`, "$X", "*"}).Draw(t, "rest")
			if v, _, _ := judge.Shell("git "+strings.Join(hidden, " "), p.root, []string{p.bin}, nil); v.Decision != g.Deny {
				t.Fatalf("%q is denied, but %q: %+v", argv, hidden, v)
			}
		}
	})
}

// FuzzCommand checks that whatever an allow rule understands as one of its
// options, a deny rule for that option catches.
func FuzzCommand(f *testing.F) {
	f.Add("-C PATH", "-a, -n VALUE, --color=VALUE, -NUMBER", "log", "-C . log -an5 --color=x -3")
	f.Add("", "*, -exec PATH", "stash list", "stash list -- -exec=x")
	f.Add("", "*", "", "-=")
	p := newProject(f)
	f.Fuzz(func(t *testing.T, leading, flags, subcommands, line string) {
		allow := g.Rule{Name: "allow", Decision: g.Allow, Flags: list(flags), Subcommands: list(subcommands), Operands: g.PathOperands, Match: []string{"git " + line}}
		e := g.Executable{Label: "git", Decision: g.Ask, Flags: list(leading), Rules: []g.Rule{allow}}
		g.CheckExamples(e, func(string) bool { return true })
		if len(g.CheckExecutable(e)) > 0 {
			return
		}
		argv := strings.Split(line, " ")
		if v := p.with(e).judge(g.Shell{}).Command(0, p.root, argv); v.Decision != g.Allow {
			if v.Decision != g.Ask || v.Reason == "" {
				t.Fatalf("%+v", v)
			}
			return
		}
		bare := e
		bare.Rules = []g.Rule{{Name: "bare", Decision: g.Allow, Subcommands: allow.Subcommands}}
		deny := g.Rule{Name: "deny", Decision: g.Deny, Subcommands: allow.Subcommands}
		if p.with(bare).judge(g.Shell{}).Command(0, p.root, argv).Decision != g.Allow {
			deny.Flags = allow.Flags
		}
		e.Rules = append(e.Rules, deny)
		if v := p.with(e).judge(g.Shell{}).Command(0, p.root, argv); v.Decision != g.Deny {
			t.Fatalf("%q escapes %+v", argv, deny)
		}
	})
}

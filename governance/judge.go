package governance

import (
	"cmp"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// Files answers the judge's questions about the file system.
type Files interface {
	// Within resolves path from dir, following links, and reports whether it
	// lies under the root. The path need not exist.
	Within(dir, path string) (resolved string, ok bool)
	// IsDir reports whether a resolved path is an existing folder.
	IsDir(path string) bool
	// Exists reports whether a folder has an entry at path, if only a dangling link.
	Exists(path string) bool
	// IsOwn reports whether a resolved path is the policy file, or lies in the
	// state folder.
	IsOwn(path string) bool
	// Lookup finds the file that a shell in dir, with path as its PATH, runs
	// for name, and the entry that allows that file. They are "" and -1 where
	// there is none.
	Lookup(dir, name string, path []string) (entry int, file string)
}

// AliasFinder is a Files that knows a program under other names.
type AliasFinder interface {
	// Aliases returns those of entries whose program is file, which may be a bare name.
	Aliases(file string, entries []int) []int
}

// Judge applies a policy's argument rules to argv and to command text. It is
// safe for concurrent use.
type Judge struct {
	programs []*program
	// named holds the entries by the lower-case names they could go by.
	named map[string][]int
	// denying are the entries that might deny, and restricting those that might deny or ask.
	denying, restricting []int
	// denies says that some command could be denied.
	denies    bool
	shell     Shell
	overrides []string
	files     Files
}

// NewJudge compiles entries, which must have passed CheckExecutable. overrides
// are the environment keys that a request may set.
func NewJudge(entries []Executable, shell Shell, overrides []string, files Files) *Judge {
	j := &Judge{named: map[string][]int{}, shell: shell, overrides: overrides, files: files}
	for i, entry := range entries {
		j.programs = append(j.programs, compile(entry))
		for _, name := range slices.Compact([]string{programName(entry.Label), programName(cmp.Or(entry.Path, entry.Label))}) {
			j.named[name] = append(j.named[name], i)
		}
		j.denies = j.denies || entry.mightDecide(Deny)
		if !entry.IsAny() && entry.mightDecide(Deny) {
			j.denying = append(j.denying, i)
		}
		if !entry.IsAny() && (entry.mightDecide(Deny) || entry.mightDecide(Ask)) {
			j.restricting = append(j.restricting, i)
		}
	}
	return j
}

func (e Executable) mightDecide(d Decision) bool {
	return e.Decision == d || slices.ContainsFunc(e.Rules, func(r Rule) bool { return r.Decision == d })
}

// On returns the same judge for another machine's files and shell.
func (j *Judge) On(files Files, shell string) *Judge {
	other := *j
	other.files, other.shell.Executable = files, shell
	return &other
}

// programName returns the name by which a program is known, on any platform.
func programName(path string) string {
	return strings.TrimSuffix(strings.ToLower(path[strings.LastIndexAny(path, `/\`)+1:]), ".exe")
}

// Command is Program for a file that has the name of its entry.
func (j *Judge) Command(entry int, dir string, arguments []string) Verdict {
	return j.Program(Use{Entry: entry, Dir: dir, Arguments: arguments})
}

// Program judges running a program of the allowlist, and what it is told to run in turn.
func (j *Judge) Program(use Use) Verdict {
	p := j.programs[use.Entry]
	name := filepath.Base(cmp.Or(use.File, p.Path, p.Label))
	l := &line{name: name, words: literals(use.Arguments), dir: use.Dir, files: j.files}
	v := p.judge(l)
	if h, hinders := hurdleOf(use, name, l, v); hinders {
		v.Hurdles = []Hurdle{h}
	}
	for _, entry := range j.namesakes(name, use) {
		other := j.programs[entry].judge(l)
		if other.Decision == Deny && v.Decision != Deny || p.IsAny() && other.Decision != Allow && !v.Decision.IsStricterThan(other.Decision) {
			v = other.Hindered()
		}
	}
	if v.Decision == Deny {
		return v
	}
	return j.within(v, programName(name), l)
}

// namesakes returns the other entries that a program must keep to: those that go by its
// name, or are its file under another name. One that has an entry of its own meets none,
// or, if that entry is a toolchain's and so names no one file, only those that deny.
func (j *Judge) namesakes(name string, use Use) (entries []int) {
	others := j.restricting
	switch {
	case use.Entry < 0 || j.programs[use.Entry].IsAny():
		entries = j.named[programName(name)]
	case j.programs[use.Entry].ProjectChooses:
		others = j.denying
	default:
		return nil
	}
	// Looking costs time, and what asks anyway gains little from another ask.
	if use.Entry >= 0 && j.programs[use.Entry].Decision == Ask {
		others = j.denying
	}
	finder, canFind := j.files.(AliasFinder)
	if !canFind || len(others) == 0 {
		return entries
	}
	aliases := finder.Aliases(cmp.Or(use.File, name), others)
	isKnown := func(entry int) bool { return entry == use.Entry || slices.Contains(entries, entry) }
	return slices.Concat(entries, slices.DeleteFunc(aliases, isKnown))
}

// program is a compiled Executable.
type program struct {
	Executable
	gate    string
	leading options
	rules   node
	style   dashStyle
	// bareOptions says that the first argument may be options without a dash.
	bareOptions bool
	// anyOrder says that a rule's subcommand might be any of the operands.
	anyOrder bool
	// permutes and namesResources say that it is among permutingPrograms and resourcePrograms.
	permutes, namesResources bool
	// onlyPrints tests the program's scripts. It is nil if they cannot be read.
	onlyPrints func(script string) bool
	isGit      bool
}

// node holds the rules for one subcommand. The root's are for any.
type node struct {
	allow, restrict []*rule
	// listing holds the allow rules by each option that they list.
	listing  map[string][]*rule
	children map[string]*node
	// alike holds the children by the loose form of their names.
	alike map[string][]*node
	// patterns are the names of children that hold a *.
	patterns []string
}

// loose is what the spellings of a subcommand share. Some programs and file
// systems ignore letter case, and a script is as well named ./x as x.
func loose(name string) string { return strings.ToLower(path.Clean(name)) }

// rule is a compiled Rule.
type rule struct {
	*Rule
	index       int
	options     options
	maxOperands int
	// values and unless are FlagValues and UnlessFlags.
	values, unless []condition
}

// isNarrow reports whether a deny or ask rule is about more than subcommands.
func (r *rule) isNarrow() bool {
	return len(r.options.list)+len(r.unless)+len(r.OperandPatterns) > 0 || r.maxOperands != math.MaxInt || r.options.any && len(r.Subcommands) == 0
}

func compile(e Executable) *program {
	// These read -exec as one option, whether or not a rule lists such a one.
	words := slices.Contains([]string{"find", "go"}, programName(cmp.Or(e.Path, e.Label)))
	p := &program{Executable: e, gate: "executable." + e.Name(), leading: compileOptions(e.Flags, words)}
	p.style, p.bareOptions, p.anyOrder = dashStyleOf(e), e.isAmong(bareOptionPrograms), e.isAmong(operandPrograms)
	p.permutes, p.namesResources, p.isGit = e.isAmong(permutingPrograms), e.isAmong(resourcePrograms), e.isAmong([]string{"git"})
	p.onlyPrints = onlyPrints(programName(cmp.Or(e.Path, e.Label)))
	for i := range e.Rules {
		r := &rule{Rule: &e.Rules[i], index: i, options: compileOptions(e.Rules[i].Flags, p.leading.words), maxOperands: math.MaxInt}
		r.values, r.unless = compileConditions(r.FlagValues), compileConditions(r.UnlessFlags)
		if r.Operands == NoOperands {
			r.maxOperands = 0
		} else if r.MaxOperands != nil {
			r.maxOperands = *r.MaxOperands
		}
		if len(r.Subcommands) == 0 {
			p.rules.add(nil, r)
		}
		for _, subcommand := range r.Subcommands {
			p.rules.add(strings.Fields(subcommand), r)
		}
	}
	return p
}

func (n *node) add(subcommand []string, r *rule) {
	for _, name := range subcommand {
		if n.children == nil {
			n.children, n.alike = map[string]*node{}, map[string][]*node{}
		}
		if n.children[name] == nil {
			n.children[name] = &node{}
			n.alike[loose(name)] = append(n.alike[loose(name)], n.children[name])
			if isPattern(name) {
				n.patterns = append(n.patterns, name)
			}
		}
		n = n.children[name]
	}
	if r.Decision != Allow {
		n.restrict = append(n.restrict, r)
		return
	}
	n.allow = append(n.allow, r)
	if n.listing == nil {
		n.listing = map[string][]*rule{}
	}
	for _, o := range r.options.list {
		n.listing[o.name] = append(n.listing[o.name], r)
	}
	if r.options.any {
		n.listing[anyOption] = append(n.listing[anyOption], r)
	}
}

func (p *program) judge(l *line) Verdict {
	if found := p.restriction(l.words); found.rule != nil && !p.mightFallToDeny(found, l.words) {
		v := p.decidedBy(found.rule, found.String())
		v.singledOut = found.singledOut
		if found.misplaced != "" && found.rule.Reason != "" {
			v.Reason += " Put " + found.misplaced + " first: where it stands, it might be another option's value or an operand."
		}
		return v
	}
	allowed, nearest := p.permission(l)
	if allowed != nil {
		v := p.decidedBy(allowed, "the rule covers every argument")
		v.AllowUntrusted = allowed.AllowUntrusted
		return v
	}

	var v Verdict
	step := Step{p.gate + ".decision", cmp.Or(p.Decision, Allow), "no rule of " + p.Name() + " matches"}
	if step.Decision == Ask {
		step.Detail = "only some uses of " + p.Name() + " run unasked, and no rule allows this one"
	}
	switch {
	case p.IsAny() && step.Decision == Ask:
		step.Detail = "the policy does not name " + show(l.name) + ", and asks before any such program"
	case p.IsAny():
		step.Detail = "the policy does not name " + show(l.name) + ", and its decision for any such program is " + string(step.Decision)
	case len(p.Rules) == 0 && step.Decision == Ask:
		step.Detail = "the policy asks before every use of " + p.Name()
	case len(p.Rules) == 0:
		step.Detail = "the decision for " + p.Name() + " is " + string(step.Decision) + ", whatever its arguments"
	case nearest.unlisted && step.Decision == Ask:
		step.Detail = "only some uses of " + p.Name() + " run unasked, and " + show(l.start(p.Name(), nearest.at+1)) + " is not one of them"
	case nearest.unlisted:
		step.Detail = "no rule matches " + show(l.start(p.Name(), nearest.at+1))
	case nearest.rule != nil:
		step.Detail += "; the nearest is " + show(nearest.rule.Name) + ", but " + nearest.String()
	case nearest.problem != "":
		step.Detail += ": " + nearest.String()
	}
	v.AllowUntrusted = p.AllowUntrusted && step.Decision == Allow
	return v.Then(step)
}

// mightFallToDeny reports whether an ask rule matches only some of what an
// expansion could become, while the executable denies the rest.
func (p *program) mightFallToDeny(found hit, words []word) bool {
	at := slices.IndexFunc(words, isOpen)
	if p.Decision != Deny || found.rule.Decision == Deny || at < 0 {
		return false
	}
	sure := p.restriction(words[:at]).rule
	return sure == nil || sure.maxOperands != math.MaxInt || len(sure.unless) > 0
}

func (p *program) decidedBy(r *rule, detail string) Verdict {
	v := Verdict{Rule: r.Name}.Then(Step{p.gate + ".rule." + r.Name, r.Decision, detail})
	v.Reason = cmp.Or(r.Reason, detail)
	return v
}

package governance

import (
	"path/filepath"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// dirs are the folders that the shell might be in, as its $PWD spells them.
type dirs []string

var lost = dirs{unknownDir}

// maxDescent bounds how far below its start the shell is followed, since each
// later command costs a look at every folder on the way.
const maxDescent = 32

func levels(dir string) int { return strings.Count(dir, string(filepath.Separator)) }

func (d dirs) or(other dirs) dirs {
	d = slices.Clip(d)
	for _, dir := range other {
		if !slices.Contains(d, dir) {
			d = append(d, dir)
		}
	}
	if len(d) > maxDirs {
		return lost
	}
	return d
}

// outcome is where the shell might be once a command has succeeded or failed.
type outcome struct{ ok, failed dirs }

func stay(in dirs) outcome { return outcome{in, in} }

func (o outcome) either() dirs { return o.ok.or(o.failed) }

// enter goes one level deeper, unless that is too deep. leave undoes it.
func (s *script) enter() bool {
	s.tooDeep = s.tooDeep || s.depth > maxNesting
	if !s.tooDeep {
		s.depth++
	}
	return !s.tooDeep
}

func (s *script) leave() { s.depth-- }

func (s *script) statements(list []*syntax.Stmt, in dirs) outcome {
	out := stay(in)
	for _, statement := range list {
		out = s.statement(statement, out.either())
	}
	return out
}

func (s *script) statement(statement *syntax.Stmt, in dirs) outcome {
	if !s.enter() {
		return stay(in)
	}
	defer s.leave()

	redirects := s.redirects(statement.Redirs, in)
	var out outcome
	if call, ok := statement.Cmd.(*syntax.CallExpr); ok {
		out = s.call(call, redirects, in)
	} else {
		s.shellUses(nil, redirects, in)
		out = s.compound(statement.Cmd, in)
	}
	if len(statement.Redirs) > 0 {
		out.failed = out.failed.or(in)
	}
	switch {
	case statement.Background:
		return stay(in)
	case statement.Negated:
		return outcome{out.failed, out.ok}
	default:
		return out
	}
}

func (s *script) compound(command syntax.Command, in dirs) outcome {
	switch c := command.(type) {
	case nil:
		return stay(in)
	case *syntax.BinaryCmd:
		return s.chain(c, in)
	case *syntax.Block:
		return s.statements(c.Stmts, in)
	case *syntax.Subshell:
		s.statements(c.Stmts, in)
		return stay(in)
	case *syntax.IfClause:
		var after dirs
		for ; c != nil; c = c.Else {
			condition := s.statements(c.Cond, in)
			after, in = after.or(s.statements(c.Then, condition.ok).either()), condition.failed
		}
		return stay(after.or(in))
	case *syntax.ForClause:
		if s.unroll(c, in) {
			// The rules have seen each turn. Denies must hold even if the body changes the variable.
			mightWrite := s.mightWrite
			s.indirect++
			defer func() { s.indirect, s.mightWrite = s.indirect-1, mightWrite }()
		}
	}

	s.ask("rules cannot judge functions, case, declarations, arithmetic or any but the plainest loops")
	// The parts may run in any order and often, and a function's from anywhere.
	moves, from := s.moves, in
	if _, ok := command.(*syntax.FuncDecl); ok || s.repeating {
		from = lost
	}
	s.inside(command, from)
	if s.moves == moves {
		return stay(in)
	}
	if !slices.Contains(from, unknownDir) {
		s.repeating = true
		s.inside(command, lost)
		s.repeating = false
	}
	return stay(in.or(lost))
}

// chain follows a list joined by &&, || and |. The parser nests these to the
// left, but their length is no nesting to a user.
func (s *script) chain(last *syntax.BinaryCmd, in dirs) outcome {
	links := []*syntax.BinaryCmd{last}
	for {
		left := links[len(links)-1].X
		link, ok := left.Cmd.(*syntax.BinaryCmd)
		if !ok || left.Negated || len(left.Redirs) > 0 {
			break
		}
		links = append(links, link)
	}
	out := s.statement(links[len(links)-1].X, in)
	for _, link := range slices.Backward(links) {
		switch link.Op {
		case syntax.AndStmt:
			next := s.statement(link.Y, out.ok)
			out = outcome{next.ok, next.failed.or(out.failed)}
		case syntax.OrStmt:
			next := s.statement(link.Y, out.failed)
			out = outcome{next.ok.or(out.ok), next.failed}
		default:
			// Each part of a pipeline is a subshell.
			s.statement(link.Y, in)
			out = stay(in)
		}
	}
	return out
}

// inside judges every statement within node, such as those of substitutions.
func (s *script) inside(node syntax.Node, in dirs) {
	syntax.Walk(node, func(n syntax.Node) bool {
		s.noteValues(n)
		switch n := n.(type) {
		case *syntax.CoprocClause:
			s.cannotSee("shells differ on which word after coproc is the command")
		case *syntax.Stmt:
			s.statement(n, in)
			return false
		case *syntax.ExtGlob:
			s.checkQuoted(n.Pattern.Value)
		case *syntax.SglQuoted:
			if s.reread > 0 {
				s.checkQuoted(n.Value)
			}
		}
		if n == node || !isReread(n) {
			return true
		}
		if s.enter() {
			s.reread++
			s.inside(n, in)
			s.reread--
			s.leave()
		}
		return false
	})
}

func isReread(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.CmdSubst:
		return n.Backquotes
	case *syntax.Assign:
		return n.Index != nil || n.Array != nil
	case *syntax.ParamExp, *syntax.ArithmExp, *syntax.BinaryArithm, *syntax.UnaryArithm, *syntax.ParenArithm,
		*syntax.BinaryTest, *syntax.UnaryTest, *syntax.ParenTest:
		return true
	default:
		return false
	}
}

// checkQuoted looks at text that the parser takes as inert and a shell may not.
func (s *script) checkQuoted(text string) {
	if holdsSubstitution(text) {
		s.cannotSee("shells differ on whether a quoted substitution runs here")
	}
}

// physical resolves the links in one of dirs.
func (s *script) physical(dir string) string {
	if dir == s.start || dir == unknownDir {
		return dir
	}
	resolved, _ := s.files.Within(s.start, dir)
	return resolved
}

func (s *script) cd(arguments []word, in dirs) outcome {
	s.moves++
	if len(arguments) != 1 || arguments[0].open || arguments[0].text == "" || arguments[0].text[0] == '-' {
		s.ask("cd needs one literal folder and no option")
		return outcome{lost, in}
	}
	target := arguments[0].text
	var after dirs
	for _, dir := range in {
		logical := filepath.Clean(target)
		if !filepath.IsAbs(target) {
			logical = filepath.Join(dir, target)
		}
		// cd takes ".." off the name it came by; the kernel, off where links led.
		byName, within := s.files.Within(s.start, logical)
		byKernel, _ := s.files.Within(s.physical(dir), target)
		switch {
		case !filepath.IsAbs(logical) || byName != byKernel || levels(logical) > levels(s.start)+maxDescent:
			s.ask("where cd " + show(target) + " leads cannot be told")
			logical = unknownDir
		case !within:
			s.ask("cd " + show(target) + " might leave the root")
		}
		after = after.or(dirs{logical})
	}
	return outcome{after, in}
}

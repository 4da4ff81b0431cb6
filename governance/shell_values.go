package governance

// This file finds where bash might run a variable's value. Arithmetic evaluates
// the value of each variable that it names, and a value or a name such as
// a[$(cmd)] then runs cmd, however well it was quoted.

import (
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// anyText stands among names for a value that might be anything.
const anyText = ""

var (
	// A constant is a number, or a name if it starts with no digit.
	constant = lazyRegexp(`[\w#]+`)
	// numbers are literal values that name no variable, such as -1 or {1..5}.
	numbers = lazyRegexp(`^[-+#\d\s.,{}]*$`)
	// runsItsValue are the variables that hold commands, or say what a name or a subcommand runs.
	runsItsValue = lazyRegexp(`^(PS4|SHELLOPTS|BASH_(ENV|CMDS|ALIASES|FUNC_.*)|GIT_CONFIG_(PARAMETERS|KEY_\d+))$`)
	// filledByShell are the parameters to which the shell gives text by itself.
	filledByShell = lazyRegexp(`^([-_@*]|\d+|REPLY|OPTARG|MAPFILE|COMPREPLY|(OLD)?PWD|DIRSTACK|FUNCNAME|BASH_.*)$`)
	// printsNumbers are the usual commands whose output is only numbers.
	printsNumbers = lazyRegexp(`^(wc( -[lwcm])+|date \+%s(%\d?N)?|nproc|seq( -?\d+)+|grep -[a-zA-Z]*c[a-zA-Z]*( [^-][^\n]*)?)$`)
)

// integers are the variables for which bash evaluates whatever is assigned.
var integers = []string{"RANDOM", "SRANDOM", "SECONDS", "OPTIND", "HISTCMD", "MAILCHECK"}

// values is what is known of the variables in one command text, in any order.
type values struct {
	// evaluated are the names whose values bash takes as arithmetic.
	evaluated []string
	// sources holds, for each variable, the names that its values come from.
	sources map[string][]string
	// unsure says that an expansion might turn out to be an option or a name that
	// makes a builtin evaluate something, and quoted that the text holds a quoted
	// substitution for it to run. Each alone is everyday shell.
	unsure, quoted bool
}

// checkValues reports, once the whole text is read, what might run a value.
func (s *script) checkValues() {
	pending, seen := s.values.evaluated, map[string]bool{}
	for _, name := range integers {
		pending = append(pending, s.values.sources[name]...)
	}
	for len(pending) > 0 {
		name := pending[0]
		pending = pending[1:]
		if name == anyText || filledByShell().MatchString(name) {
			s.cannotSee("arithmetic uses a value that might be no number, and bash would run a command in it")
			return
		}
		if !seen[name] {
			sources, assigned := s.values.sources[name]
			seen[name] = true
			pending = append(pending, sources...)
			// A value from the environment might name another variable.
			s.values.unsure = s.values.unsure || !assigned
		}
	}
	if s.values.unsure && s.values.quoted {
		s.cannotSee("bash might expand a quoted substitution once more, and run it")
	}
}

// assign notes that a variable gets a value made from sources.
func (s *script) assign(name string, sources ...string) {
	if runsItsValue().MatchString(name) {
		s.cannotSee("the variable " + show(name) + " changes which commands run")
	}
	s.values.sources[name] = append(s.values.sources[name], sources...)
}

// assignText is assign for a value that may not be literal.
func (s *script) assignText(name string, value word) {
	if !value.open && numbers().MatchString(value.text) {
		s.assign(name)
	} else {
		s.assign(name, anyText)
	}
}

// evaluate notes the direct operands of arithmetic. The walk finds deeper ones.
func (s *script) evaluate(operands ...syntax.ArithmExpr) {
	for _, operand := range operands {
		w, ok := operand.(*syntax.Word)
		if !ok {
			continue
		}
		if u := unquote(w); !u.expands {
			s.evaluateText(string(u.text))
		} else {
			s.values.evaluated = append(s.values.evaluated, sourcesOf(w.Parts)...)
		}
	}
}

// evaluateText notes arithmetic that the parser has not read.
func (s *script) evaluateText(text string) {
	if strings.ContainsAny(text, "$`'\"\\") {
		s.values.evaluated = append(s.values.evaluated, anyText)
	}
	for _, name := range constant().FindAllString(text, -1) {
		if !isNumber(name[:1]) {
			s.values.evaluated = append(s.values.evaluated, name)
		}
	}
}

// sourcesOf returns the names that must hold numbers for parts to be numbers.
func sourcesOf(parts []syntax.WordPart) (names []string) {
	for _, part := range parts {
		switch part := part.(type) {
		case *syntax.ArithmExp:
		case *syntax.Lit:
			names = append(names, literalSource(part.Value)...)
		case *syntax.SglQuoted:
			names = append(names, literalSource(part.Value)...)
		case *syntax.DblQuoted:
			names = append(names, sourcesOf(part.Parts)...)
		case *syntax.ParamExp:
			names = append(names, parameterSources(part)...)
		case *syntax.CmdSubst:
			names = append(names, counter(part.Stmts))
		default:
			names = append(names, anyText)
		}
	}
	return names
}

func literalSource(text string) []string {
	if numbers().MatchString(text) {
		return nil
	}
	return []string{anyText}
}

func parameterSources(p *syntax.ParamExp) []string {
	switch {
	case p.Length, p.Excl && isWholeArray(p):
		return nil
	case p.Excl, p.Param == nil, p.Repl != nil, p.Exp != nil && p.Exp.Op == syntax.OtherParamOps:
		return []string{anyText}
	// What is assigned is noted as a source of the variable.
	case p.Exp != nil && p.Exp.Word != nil && !setsDefault(p.Exp):
		return append(sourcesOf(p.Exp.Word.Parts), p.Param.Value)
	}
	return []string{p.Param.Value}
}

func setsDefault(e *syntax.Expansion) bool {
	return e.Op == syntax.AssignUnset || e.Op == syntax.AssignUnsetOrNull
}

func isWholeArray(p *syntax.ParamExp) bool {
	w, ok := p.Index.(*syntax.Word)
	return ok && (w.Lit() == "@" || w.Lit() == "*")
}

// counter returns the program that prints all the output of statements, if that
// is numbers, and otherwise anyText. It is a source since a function may take its name.
func counter(statements []*syntax.Stmt) string {
	if len(statements) != 1 {
		return anyText
	}
	last := statements[0]
	if pipe, ok := last.Cmd.(*syntax.BinaryCmd); ok && pipe.Op == syntax.Pipe {
		last = pipe.Y
	}
	call, ok := last.Cmd.(*syntax.CallExpr)
	if !ok {
		return anyText
	}
	var texts []string
	for _, arg := range call.Args {
		text, ok := literal(arg)
		if !ok {
			return anyText
		}
		texts = append(texts, text)
	}
	// Given several files, grep -c prints their names.
	if !printsNumbers().MatchString(strings.Join(texts, " ")) || texts[0] == "grep" && len(texts) > 4 {
		return anyText
	}
	return texts[0]
}

// noteValues notes what one node assigns or evaluates.
func (s *script) noteValues(node syntax.Node) {
	switch n := node.(type) {
	case *syntax.Lit:
		s.values.quoted = s.values.quoted || holdsSubstitution(n.Value)
	case *syntax.SglQuoted:
		s.values.quoted = s.values.quoted || holdsSubstitution(n.Value) || n.Dollar && spelledByCode().MatchString(n.Value)
	case *syntax.Assign:
		s.noteAssignment(n)
	case *syntax.ParamExp:
		s.noteParameter(n)
	case *syntax.WordIter:
		s.assign(n.Name.Value)
		if !n.InPos.IsValid() {
			s.assign(n.Name.Value, anyText)
		}
		for _, item := range n.Items {
			s.assign(n.Name.Value, sourcesOf(item.Parts)...)
		}
	case *syntax.FuncDecl:
		if n.Name != nil {
			s.assign(n.Name.Value, anyText)
		}
	case *syntax.DeclClause:
		s.noteDeclaration(n)
	case *syntax.ArithmExp:
		s.evaluate(n.X)
	case *syntax.ArithmCmd:
		s.evaluate(n.X)
	case *syntax.BinaryArithm:
		s.evaluate(n.X, n.Y)
	case *syntax.UnaryArithm:
		s.evaluate(n.X)
	case *syntax.ParenArithm:
		s.evaluate(n.X)
	case *syntax.CStyleLoop:
		s.evaluate(n.Init, n.Cond, n.Post)
	case *syntax.LetClause:
		s.evaluate(n.Exprs...)
	case *syntax.BinaryTest:
		if slices.Contains([]syntax.BinTestOperator{syntax.TsEql, syntax.TsNeq, syntax.TsLeq, syntax.TsGeq, syntax.TsLss, syntax.TsGtr}, n.Op) {
			left, _ := n.X.(syntax.ArithmExpr)
			right, _ := n.Y.(syntax.ArithmExpr)
			s.evaluate(left, right)
		}
	case *syntax.UnaryTest:
		if name, ok := n.X.(*syntax.Word); ok && n.Op == syntax.TsVarSet {
			s.variable(expand(name)[0])
		}
	}
}

// spelledByCode finds an escape that gives a character by its number.
var spelledByCode = lazyRegexp(`\\[0-7xuU]`)

func holdsSubstitution(text string) bool {
	return strings.Contains(text, "$(") || strings.Contains(text, "`") || strings.Contains(text, `$\(`)
}

func (s *script) noteAssignment(a *syntax.Assign) {
	if a.Name == nil {
		return
	}
	s.evaluate(a.Index)
	s.assign(a.Name.Value)
	if a.Value != nil {
		s.assign(a.Name.Value, sourcesOf(a.Value.Parts)...)
	}
	if a.Array == nil {
		return
	}
	for _, element := range a.Array.Elems {
		s.evaluate(element.Index)
		if element.Value != nil {
			s.assign(a.Name.Value, sourcesOf(element.Value.Parts)...)
		}
	}
}

func (s *script) noteParameter(p *syntax.ParamExp) {
	s.evaluate(p.Index)
	if p.Slice != nil {
		s.evaluate(p.Slice.Offset, p.Slice.Length)
	}
	if p.Excl && p.Names == 0 && (!isWholeArray(p) || p.Exp != nil || p.Slice != nil || p.Repl != nil) {
		s.cannotSee("${!name} takes a value for a variable's name, and bash would run a command in it")
	}
	switch {
	case p.Exp == nil || p.Param == nil:
	case p.Exp.Op == syntax.OtherParamOps && p.Exp.Word != nil && p.Exp.Word.Lit() == "P":
		s.cannotSee("${name@P} runs the commands in a value")
	case setsDefault(p.Exp) && p.Exp.Word != nil:
		s.assign(p.Param.Value, sourcesOf(p.Exp.Word.Parts)...)
	case setsDefault(p.Exp):
		s.assign(p.Param.Value)
	}
}

// variable notes a word that a builtin takes for a variable's name, and returns
// that name less its subscript.
func (s *script) variable(w word) string {
	if w.open {
		s.cannotSee("a variable's name is not literal, and bash would run a command in it")
	}
	name, subscript, _ := strings.Cut(w.text, "[")
	s.evaluateText(subscript)
	return name
}

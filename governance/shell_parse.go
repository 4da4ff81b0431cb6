package governance

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

const (
	maxShellBytes = 1 << 20
	maxNesting    = 200
	// maxFrames is more stack than the parser needs for maxNesting levels.
	maxFrames = 50 * maxNesting
)

var (
	errTooLong = fmt.Errorf("the command is longer than %d bytes; write it to a file and run that", maxShellBytes)
	errTooDeep = fmt.Errorf("the command nests deeper than %d levels; split it up", maxNesting)
)

// To a shell, these are ordinary parts of a word. The parser would take a
// carriage return for a space, and the # of $('a'#b) for a comment, so it is
// given stand-ins.
const (
	returnStandIn = '\x01'
	hashStandIn   = '\x02'
)

var hashInWord = lazyRegexp(`(['"\x60})]|\$\w+|\$[@*#?$!-])#`)

// parseShell also returns the statements before an error, as a shell runs those.
func parseShell(text string, lang syntax.LangVariant) ([]*syntax.Stmt, error) {
	if len(text) > maxShellBytes {
		return nil, errTooLong
	}
	text = strings.ReplaceAll(text, "\r", string(returnStandIn))
	if strings.Contains(text, "#") {
		text = hashInWord().ReplaceAllString(text, "${1}"+string(hashStandIn))
	}
	source := &shallowReader{text: strings.NewReader(text)}
	file, err := syntax.NewParser(syntax.Variant(lang)).Parse(source, "")
	if source.tooDeep {
		return nil, errTooDeep
	}
	return file.Stmts, err
}

// shallowReader stops feeding the parser once it has recursed too deep. The
// parser has no limit of its own, and only it can tell a bracket that nests
// from one that is quoted.
type shallowReader struct {
	text    *strings.Reader
	tooDeep bool
}

func (r *shallowReader) Read(p []byte) (int, error) {
	var frame [1]uintptr
	if r.tooDeep = r.tooDeep || runtime.Callers(maxFrames, frame[:]) > 0; r.tooDeep {
		return 0, errors.ErrUnsupported
	}
	return r.text.Read(p[:min(len(p), 1024)])
}

// unquoted is a shell word with its quotes removed, up to its first expansion.
type unquoted struct {
	text []byte
	// bare is text with a zero in place of each quoted byte.
	bare []byte
	// expands says that an expansion follows; splits, that one may make more words.
	expands, splits bool
}

func unquote(w *syntax.Word) unquoted {
	var u unquoted
	u.addParts(w.Parts, false)
	return u
}

func (u *unquoted) addParts(parts []syntax.WordPart, quoted bool) {
	for i, part := range parts {
		switch part := part.(type) {
		case *syntax.Lit:
			u.addLiteral(part.Value, quoted, parts[i+1:])
		case *syntax.SglQuoted:
			u.expands = u.expands || part.Dollar
			for _, c := range []byte(part.Value) {
				u.add(c, true)
			}
		case *syntax.DblQuoted:
			u.expands = u.expands || part.Dollar
			u.addParts(part.Parts, true)
		case *syntax.ParamExp:
			// Even in quotes, "$@" and its relatives make several words.
			plain := part.Param != nil && part.Param.Value != "@" && part.Index == nil && part.Exp == nil && !part.Excl
			u.expands, u.splits = true, u.splits || !quoted || !plain
		case *syntax.ProcSubst:
			for _, c := range []byte("/dev/fd/") {
				u.add(c, true)
			}
			u.expands = true
		default:
			u.expands, u.splits = true, u.splits || !quoted
		}
	}
}

func (u *unquoted) addLiteral(text string, quoted bool, later []syntax.WordPart) {
	for i := 0; i < len(text); i++ {
		c, atEnd := text[i], i == len(text)-1
		switch {
		case c == '\\' && !atEnd && (!quoted || strings.IndexByte("$`\"\\", text[i+1]) >= 0):
			i++
			u.add(text[i], true)
		case c == '$' && !isPlainDollar(text[i+1:], later), c == '\\' && atEnd:
			// Shells differ on these, as with $'...' and $[...].
			u.expands = true
		default:
			u.add(c, quoted)
		}
	}
}

// startsNoExpansion fits what follows a $ that every shell takes as itself, as in "^a$|^b$".
var startsNoExpansion = lazyRegexp(`^(?:[/|) ,.:;]|\\[^\n])`)

// isPlainDollar reports whether a $ is itself, given the rest of its part and the later parts of its word.
func isPlainDollar(rest string, later []syntax.WordPart) bool {
	if rest == "" && len(later) == 0 {
		return true
	}
	if rest == "" {
		if next, ok := later[0].(*syntax.Lit); ok {
			rest = next.Value
		}
	}
	return startsNoExpansion().MatchString(rest)
}

func (u *unquoted) add(c byte, quoted bool) {
	if u.expands {
		u.splits = u.splits || !quoted && strings.IndexByte("*?[{", c) >= 0
		return
	}
	switch c {
	case returnStandIn:
		c = '\r'
	case hashStandIn:
		c = '#'
	}
	u.text = append(u.text, c)
	if quoted {
		c = 0
	}
	u.bare = append(u.bare, c)
}

var (
	globOrBraces = lazyRegexp(`(?s)[*?]|\[.*\]|\{.*(,|\.\.).*\}`)
	tilde        = lazyRegexp(`(^|[=:])~`)
)

// expand says what is known of the arguments that w becomes.
func expand(w *syntax.Word) []word {
	u := unquote(w)
	result := word{text: string(u.text), open: u.expands}
	if at := bytes.IndexAny(u.bare, "*?[{"); at >= 0 && (u.expands || globOrBraces().Match(u.bare[at:])) {
		result = word{text: string(u.text[:at]), open: true, many: true, glob: newGlob(u)}
	}
	if at := bytes.IndexByte(u.bare, '~'); at >= 0 && tilde().Match(u.bare) {
		result.text, result.open = result.text[:min(at, len(result.text))], true
		if bytes.HasPrefix(u.bare, []byte("~/")) {
			result.text = "/"
		}
	}
	if u.splits {
		return []word{{text: result.text, open: true, many: true}, anyWords}
	}
	return []word{result}
}

// literal returns the one argument that w stands for, if that is known.
func literal(w *syntax.Word) (string, bool) {
	first := expand(w)[0]
	return first.text, !first.open
}

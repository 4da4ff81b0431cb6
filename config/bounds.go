package config

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// HCL's parsers recurse without limit and keep a hundred bytes for each token,
// so a file is measured before they see it. docs/policy.md states these limits.
const (
	maxFileBytes = mib
	// maxPieces counts words, punctuation marks and line ends.
	maxPieces = 250_000
	maxDepth  = 32
	// maxChain counts what deepens one expression without a bracket.
	maxChain = 500
	// Printing or adding a number takes time and memory by its exponent.
	maxNumberDigits = 64
	maxMagnitude    = 1e30
)

// looksOrdinary reports whether text has short lines and shallow brackets.
// Brackets in comments can fool it, but not in a way that matters at this size.
func looksOrdinary(text []byte) bool {
	if len(text) > 16*kib {
		return false
	}
	depth, column := 0, 0
	for _, b := range text {
		switch column++; b {
		case '\n':
			column = 0
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			depth = max(depth-1, 0)
		}
		if depth > maxDepth/2 || column > maxChain {
			return false
		}
	}
	return true
}

func checkPieces(text []byte) hcl.Diagnostics {
	if len(text) <= maxPieces {
		return nil
	}
	pieces, inWord := 0, false
	for at, r := range string(text) {
		letter := unicode.IsLetter(r) || inWord && (r == '_' || unicode.IsDigit(r))
		if r != ' ' && r != '\t' && (!letter || !inWord) {
			pieces++
		}
		if inWord = letter; pieces > maxPieces {
			return failure(span(at, at+1), "Policy too large",
				fmt.Sprintf("A policy may have at most %d words, punctuation marks and line ends. Shorten it.", maxPieces))
		}
	}
	return nil
}

func tooDeep(place hcl.Range) hcl.Diagnostics {
	return failure(place, "Policy nested too deeply",
		fmt.Sprintf("Blocks, brackets and templates may nest %d deep. Look for a missing closing bracket, or simplify the expression.", maxDepth))
}

func badNumber(place hcl.Range) hcl.Diagnostics {
	return failure(place, "Number out of range",
		fmt.Sprintf("A number may have %d digits and, unless it is zero, a magnitude from 1e-30 to 1e30. If this is text, put it in double quotes.", maxNumberDigits))
}

// outOfRange reports whether text is a number, but not a sensible one.
func outOfRange(text string) bool {
	if strings.Trim(text, "0123456789+-.eEpP") != "" {
		return false
	}
	exponent := strings.IndexAny(text, "eEpP")
	power, _ := strconv.ParseFloat(text[exponent+1:], 64)
	if len(text) > maxNumberDigits || exponent >= 0 && math.Abs(power) > 99 {
		return true
	}
	n, err := strconv.ParseFloat(text, 64)
	return err == nil && extreme(n)
}

func extreme(n float64) bool {
	return n != 0 && (math.Abs(n) > maxMagnitude || math.Abs(n) < 1/maxMagnitude)
}

// closerOf returns the token that ends what opener begins, or TokenNil.
func closerOf(opener hclsyntax.TokenType) hclsyntax.TokenType {
	switch opener {
	case hclsyntax.TokenOBrace:
		return hclsyntax.TokenCBrace
	case hclsyntax.TokenOBrack:
		return hclsyntax.TokenCBrack
	case hclsyntax.TokenOParen:
		return hclsyntax.TokenCParen
	case hclsyntax.TokenOQuote:
		return hclsyntax.TokenCQuote
	case hclsyntax.TokenOHeredoc:
		return hclsyntax.TokenCHeredoc
	case hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
		return hclsyntax.TokenTemplateSeqEnd
	}
	return hclsyntax.TokenNil
}

// checkTokens measures native syntax. It passes on the lexer's own errors,
// since what the parser makes of the rest only buries them.
func checkTokens(tokens hclsyntax.Tokens, lexed hcl.Diagnostics) hcl.Diagnostics {
	if lexed.HasErrors() {
		return clarify(tokens, lexed)
	}
	type level struct {
		closer hclsyntax.TokenType
		chain  int
	}
	levels := []level{{}}
	for _, token := range tokens {
		current := &levels[len(levels)-1]
		switch token.Type {
		case current.closer:
			levels = levels[:len(levels)-1]
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			current.chain = 0
		case hclsyntax.TokenNumberLit:
			if outOfRange(string(token.Bytes)) {
				return badNumber(token.Range)
			}
		case hclsyntax.TokenIdent, hclsyntax.TokenNewline, hclsyntax.TokenComment, hclsyntax.TokenColon,
			hclsyntax.TokenOBrace, hclsyntax.TokenOQuote:
		default:
			if current.chain++; current.chain > maxChain {
				return failure(token.Range, "Expression too long",
					fmt.Sprintf("One expression may chain %d operators, indexes, or parts or lines of a string. Simplify it.", maxChain))
			}
		}
		if closer := closerOf(token.Type); closer != hclsyntax.TokenNil {
			if levels = append(levels, level{closer: closer}); len(levels) > maxDepth+1 {
				return tooDeep(token.Range)
			}
		}
	}
	return nil
}

// clarify names the characters that an editor or a web page slips in, and
// keeps one error for each line.
func clarify(tokens hclsyntax.Tokens, lexed hcl.Diagnostics) hcl.Diagnostics {
	strays := map[int]rune{}
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenInvalid && len(strays) <= maxShown {
			strays[token.Range.Start.Byte] = bytes.Runes(token.Bytes)[0]
		}
	}
	var kept hcl.Diagnostics
	for _, d := range lexed {
		if len(kept) > 0 && kept[len(kept)-1].Subject.Start.Line == d.Subject.Start.Line {
			continue
		}
		if advice := adviseOn(strays[d.Subject.Start.Byte]); advice != "" {
			d.Detail = advice
		}
		// After a quote that is never closed, every later line looks wrong.
		if kept = append(kept, d); d.Summary == "Invalid multi-line string" {
			d.Summary = "Unclosed string"
			d.Detail = `A string must end, with a straight double quote, on the line where it starts. Write a backslash as \\ and a line break as \n.`
			break
		}
	}
	return kept
}

func adviseOn(stray rune) string {
	switch {
	case unicode.In(stray, unicode.Pi, unicode.Pf) || stray == '„':
		return fmt.Sprintf(`%c is a curly quote, as word processors write. Use the straight double quote: "`, stray)
	case unicode.IsSpace(stray):
		return fmt.Sprintf("%U is a no-break or other special space, as web pages have. Replace it with an ordinary space.", stray)
	case stray != 0 && !unicode.IsGraphic(stray):
		return fmt.Sprintf("%U is an invisible character. Delete it.", stray)
	}
	return ""
}

// checkJSON measures JSON syntax.
func checkJSON(text []byte) hcl.Diagnostics {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	for depth := 0; ; {
		token, err := decoder.Token()
		at := int(decoder.InputOffset())
		number, _ := token.(json.Number)
		switch {
		case err != nil:
			return invalidJSON(text)
		case outOfRange(string(number)):
			return badNumber(span(at-len(number), at))
		case token == json.Delim('[') || token == json.Delim('{'):
			if depth++; depth > maxDepth {
				return tooDeep(span(at-1, at))
			}
		case token == json.Delim(']') || token == json.Delim('}'):
			depth--
		}
	}
}

func invalidJSON(text []byte) hcl.Diagnostics {
	failed, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text, new(json.RawMessage)))
	if !ok {
		return nil
	}
	at := max(int(failed.Offset)-1, 0)
	stray, _ := utf8.DecodeRune(text[at:])
	advice := fmt.Sprintf("%v. A name that ends in .json asks for strict JSON: double quotes, no comments, no trailing commas.", failed)
	if stray >= utf8.RuneSelf {
		advice = cmp.Or(adviseOn(stray), advice)
	}
	return failure(span(at, at+1), "Invalid JSON", advice)
}

package redaction

import "slices"

// A class is a set of bytes, as a union of the disjoint sets below.
type class uint16

const (
	digit class = 1 << iota
	lowerHex
	upperHex
	lowerRest
	upperRest
	hyphen
	underscore
	dot
	plus
	slash
	equals
	colon
	blank // space and tab
	tilde
	percent
	dollar

	lower     = lowerHex | lowerRest
	upper     = upperHex | upperRest
	letter    = lower | upper
	alnum     = letter | digit
	hexDigit  = digit | lowerHex | upperHex
	word      = alnum | underscore
	base64URL = word | hyphen
	base64Std = alnum | plus | slash | equals
	base64Any = base64URL | base64Std
)

var classes = func() (table [256]class) {
	for i, members := range [...]string{
		"0123456789", "abcdef", "ABCDEF", "ghijklmnopqrstuvwxyz", "GHIJKLMNOPQRSTUVWXYZ",
		"-", "_", ".", "+", "/", "=", ":", " \t", "~", "%", "$",
	} {
		for _, b := range members {
			table[b] = 1 << i
		}
	}
	return table
}()

func (c class) has(b byte) bool { return classes[b]&c != 0 }

// classOf returns the union of the sets that text draws on.
func classOf(text []byte) (c class) {
	for _, b := range text {
		c |= classes[b]
	}
	return c
}

// all reports whether text has no byte outside c.
func (c class) all(text []byte) bool {
	for _, b := range text {
		if !c.has(b) {
			return false
		}
	}
	return true
}

// any reports whether text has a byte of c.
func (c class) any(text []byte) bool { return slices.ContainsFunc(text, c.has) }

const caseBit = 'a' - 'A'

func toLower(b byte) byte {
	if upper.has(b) {
		return b | caseBit
	}
	return b
}

// Package lazy puts off work that every start of the binary would otherwise pay for.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp compiles an expression when it is first needed.
func Regexp(expression string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
}

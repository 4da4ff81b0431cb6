//go:build unix

package plan

import (
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

// checkPlatform refuses an argument or a variable that is too long for Linux,
// where each must fit in 32 pages with its closing NUL. Command text of any
// length fits, since sdk.Spec.Argv splits it.
func checkPlatform(spec sdk.Spec) *Refusal {
	if runtime.GOOS != "linux" {
		return nil
	}
	limit := 32*os.Getpagesize() - 1
	tooLong := func(what string, size int) *Refusal {
		return &Refusal{evidence.CodeLimitExceeded, "platform",
			fmt.Sprintf("%s has %d bytes, and Linux takes at most %d in one; pass the data on stdin or in a file", what, size, limit)}
	}
	for i, argument := range spec.Arguments {
		if len(argument) > limit {
			return tooLong(fmt.Sprintf("argument %d", i+1), len(argument))
		}
	}
	for _, variable := range spec.Environment {
		if len(variable) > limit {
			key, _, _ := strings.Cut(variable, "=")
			return tooLong("the variable "+key, len(variable))
		}
	}
	return nil
}

package governance

import (
	"runtime"
	"strings"
	"unicode/utf16"
)

// A shell on Windows gets its text in a command line that is quoted for
// Microsoft's C runtime. The bash of Git, MSYS2 and Cygwin splits that line by
// rules of its own, and passes the text through a glob buffer of fixed size.

// maxMSYSText is the most characters that the buffer holds.
const maxMSYSText = 8186

// In what starts like a Windows path, Cygwin takes no backslash for an escape.
var escapeInDOSPath = lazyRegexp(`(?s)^[A-Za-z]:.*("|\\$)`)

// isWindowsProgram reports whether a shell gets its text in a Windows command line.
func isWindowsProgram(shell string) bool {
	return runtime.GOOS == "windows" || strings.HasSuffix(strings.ToLower(shell), ".exe")
}

// changedByMSYS says how such a shell might get other text than it was given, or "".
func changedByMSYS(text string) string {
	switch {
	case strings.Contains(text, `\\`):
		return "halves each pair of backslashes; put the text in a script file, or write paths with /"
	case escapeInDOSPath().MatchString(text):
		return "misreads the quotes in text that starts with a drive letter; put the path in quotes"
	case strings.HasPrefix(text, "@"):
		return "takes text that starts with @ for the name of a file of arguments; put a space first"
	case strings.Contains(text, "\r"):
		return "drops carriage returns; end lines with a newline alone"
	// One more character is put before text that starts like an option.
	case len(utf16.Encode([]rune(text))) >= maxMSYSText:
		return "cuts text off at about 8,000 characters; put it in a script file"
	}
	return ""
}

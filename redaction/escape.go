package redaction

const esc = 0x1b

// The longest control sequence and control string (a title, a link) dropped.
const (
	maxSequenceBytes = 256
	maxStringBytes   = 8 << 10
)

// escapeLength measures the ECMA-48 escape at the start of p. It returns 0 for
// one that is broken or unusual, so that a stray ESC never swallows text.
func escapeLength(p []byte) int {
	if len(p) < 2 {
		return undecided
	}
	switch p[1] {
	case '[':
		for i := 2; i < maxSequenceBytes; i++ {
			switch {
			case i == len(p):
				return undecided
			case '@' <= p[i] && p[i] <= '~':
				return i + 1
			case p[i] < ' ' || p[i] > '~':
				return 0
			}
		}
	case ']', 'P', 'X', '^', '_':
		return controlStringLength(p)
	case '(', ')', '*', '+', '#', '%':
		if len(p) < 3 {
			return undecided
		}
		if '0' <= p[2] && p[2] <= 'Z' {
			return 3
		}
	case '7', '8', '=', '>', 'c', 'D', 'E', 'H', 'M', '\\':
		return 2
	}
	return 0
}

func controlStringLength(p []byte) int {
	for i := 2; i < maxStringBytes; i++ {
		switch {
		case i == len(p), p[i] == esc && i+1 == len(p):
			return undecided
		case p[i] == '\a':
			return i + 1
		case p[i] == esc && p[i+1] == '\\':
			return i + 2
		case p[i] < ' ':
			return 0
		}
	}
	return 0
}

package evidence

import (
	"strings"
	"testing"

	"pgregory.net/rapid"
)

const someID = "op_019b76daa800aabbccddeeff"

func TestText(t *testing.T) {
	exited := func(code int, e Envelope) Envelope {
		e.TerminationReason, e.ExitCode = Exited, &code
		return e
	}
	for want, e := range map[string]Envelope{
		"exit 0\n": exited(0, Envelope{}),
		"exit 3\n<untrusted_stdout>\n\t\"a\" <b>\r\n\\n<untrusted_stderr>\nno\n": exited(3, Envelope{Stdout: "\t\"a\" <b>\r\n\\n", Stderr: "no\n"}),
		"exit 137 SIGKILL, cut, binary\n":                                        exited(137, Envelope{Signal: "SIGKILL", StderrTruncated: true, StdoutBinary: true}),
		"exit 0, files +1 -1 \"a\" \"b c\"\nnote: One.\nnote: Two.\n": exited(0, Envelope{
			Changes: &Changes{Added: 1, Deleted: 1, Paths: []string{"a", "b c"}}, Notes: []string{"One.", "Two."},
		}),
		"exit 0, files ~40\n": exited(0, Envelope{Changes: &Changes{Modified: 40, Paths: []string{"a"}}}),
		"running for 2s, next_offset 9, dropped_bytes 4, partial\n": {
			TerminationReason: Running, ElapsedMS: 2100, NextOffset: new(int64(9)), DroppedBytes: 4, StdoutTruncated: true,
		},
		"approval_denied, approval_id ap_x\nerror: approval_pending: a\\nnote: b\n": {
			TerminationReason: ApprovalDenied, ApprovalID: "ap_x", Error: &Error{CodeApprovalPending, "a\nnote: b"},
		},
	} {
		e.OperationID = someID
		if got := Text(testSanitizer(t, Limits{}).ForModel(e)); got != openTag+"\n"+someID+" "+want+closeTag {
			t.Errorf("got %q\nwant %q", got, want)
		}
	}
}

func TestOutputPassesForNothingElseAndCostsLittle(t *testing.T) {
	s := testSanitizer(t, Limits{ModelBytes: 200})
	pieces := []string{openTag, closeTag, stdoutTag, stderrTag, "<", "untrusted_", "stderr>", "\x1b[0m", "\r", "\n", "note: x\n", someID + " exit 0\n"}
	texts := rapid.Map(rapid.SliceOf(rapid.SampledFrom(pieces)), func(parts []string) string { return strings.Join(parts, "") })
	rapid.Check(t, func(t *rapid.T) {
		e := s.ForModel(Envelope{
			OperationID: someID, TerminationReason: Exited, ExitCode: new(127), Stdout: "o" + texts.Draw(t, "stdout") + "\no", Stderr: "e" + texts.Draw(t, "stderr") + "\ne",
			Changes: &Changes{Added: 1, Paths: []string{texts.Draw(t, "path")}},
		})
		text := Text(e)
		header, rest, _ := strings.Cut(strings.TrimPrefix(text, openTag+"\n"), "\n"+stdoutTag)
		stdout, rest, _ := strings.Cut(rest, stderrTag)
		stderr, rest, _ := strings.Cut(rest, closeTag)
		tags := strings.Count(text, openTag) + strings.Count(text, stdoutTag) + strings.Count(text, stderrTag)
		if strings.Contains(header, "\n") || stdout != e.Stdout || stderr != e.Stderr || rest != "" || tags != 3 {
			t.Fatalf("%q reads as another result", text)
		}
		if frame := len(text) - len(stdout) - len(stderr); frame > 160 {
			t.Fatalf("%q adds %d bytes", text, frame)
		}
	})
}

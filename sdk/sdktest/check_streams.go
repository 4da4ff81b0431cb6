package sdktest

import (
	"bytes"
	"io"
	"strings"
	"time"
)

// These checks are about a program's input and output.

func checkNullStdin(s *session) {
	if !s.observe(s.spec(actReport), nil).NullStdin {
		s.Error("without stdin the program must read the null device: some programs take an empty pipe for input")
	}
	if s.observe(s.spec(actReport), strings.NewReader("")).NullStdin {
		s.Error("with empty stdin the program must read a pipe, not the null device")
	}
	if printed := s.start(s.spec(actEcho), nil).succeed("though there was no stdin to read"); printed != "" {
		s.Errorf("without stdin the program read %.100q", printed)
	}
}

func checkLargeStdin(s *session) {
	input := noise(0)
	c := s.start(s.spec(actEcho), bytes.NewReader(input))
	s.expectBytes("stdin, copied to stdout,", c.succeed("at the end of its stdin; close the program's stdin after the last byte"), input)
}

func checkUnreadStdin(s *session) {
	s.start(s.spec(actExit, "0"), bytes.NewReader(noise(0))).succeed("when the program did, without reading its stdin")
}

func checkOpenStdin(s *session) {
	stdin, open := io.Pipe()
	defer open.Close()
	s.start(s.spec(actExit, "0"), stdin).succeed("when the program did, while stdin was still open; do not wait for its end")
}

func checkLiveOutput(s *session) {
	stdin, keyboard := io.Pipe()
	defer keyboard.Close()
	c := s.start(s.spec(actEcho), stdin)
	for _, text := range []string{"a line\n", "no newline: "} {
		go func() { _, _ = io.WriteString(keyboard, text) }()
		c.hear(&c.stdout, text)
		c.hear(&c.stderr, text)
	}
	_ = keyboard.Close()
	c.succeed("at the end of its stdin")
}

func checkLargeOutput(s *session) {
	c := s.start(s.spec(actSpill), nil)
	// A host can be slow to take output, and nothing may be dropped meanwhile.
	c.stdout.mu.Lock()
	time.Sleep(300 * time.Millisecond)
	c.stdout.mu.Unlock()
	s.expectBytes("stdout", c.succeed(withProgram), noise(1))
	s.expectBytes("stderr", c.stderr.String(), noise(2))
}

func (s *session) expectBytes(stream, got string, want []byte) {
	s.Helper()
	if len(got) != len(want) {
		s.Errorf("%s must arrive whole, since only the host may cut it: got %d of %d bytes", stream, len(got), len(want))
	} else if got != string(want) {
		s.Errorf("%s must arrive unchanged and in order, but its bytes differ", stream)
	}
}

package sdktest

import (
	"bytes"
	"strconv"
	"strings"
	"time"
)

// These checks are about how a call ends.

func checkExitCodes(s *session) {
	for _, code := range []int{0, 1, 127, 137, 255} {
		exit := s.start(s.spec(actExit, strconv.Itoa(code)), nil).wait("when the program exited with " + strconv.Itoa(code))
		if exit.Code != code || exit.Signal != "" {
			s.Errorf("the program exited with %d, but the backend reported code %d and signal %q", code, exit.Code, exit.Signal)
		}
	}
}

func checkSignal(s *session) {
	if exit := s.start(s.spec(actDie), nil).wait("when the program was killed"); exit.Code != 137 || exit.Signal != "SIGKILL" {
		s.Errorf(`death by signal 9 must be code 137 and signal "SIGKILL", not %d and %q`, exit.Code, exit.Signal)
	}
}

func checkCancel(s *session) {
	lock := s.newLock()
	// Input that nobody reads must not hold up the cancellation.
	c := s.hold(s.spec(actHold, lock), lock, bytes.NewReader(noise(0)))
	c.cancel()
	c.wait("when it was cancelled")
	s.expectGone(lock, "the program still runs after its call was cancelled")
	if posix && !strings.HasSuffix(c.stdout.String(), goodbye) {
		s.Error("a cancelled program must first get SIGTERM, and what it prints then must arrive")
	}
	s.start(s.spec(actExit, "0"), nil).succeed("after a cancelled call")
}

func checkCancelIgnored(s *session) {
	lock := s.newLock()
	c := s.hold(s.spec(actResist, lock), lock, nil)
	c.cancel()
	c.wait("when it was cancelled, by killing a program that ignores SIGTERM for sdk.StopGrace")
	s.expectGone(lock, "a program that ignores SIGTERM still runs after its call was cancelled")
}

func checkTimeout(s *session) {
	s.expectTimeout(actHold, "at the spec's timeout, with no cancel from the host")
}

func (s *session) expectTimeout(act, when string) {
	s.Helper()
	s.backend()
	lock := s.newLock()
	spec := s.spec(act, lock)
	spec.Timeout = time.Second
	begin := time.Now()
	s.start(spec, nil).wait(when)
	if elapsed := time.Since(begin); elapsed < spec.Timeout {
		s.Errorf("a call with a timeout of %s ended after %s", spec.Timeout, elapsed)
	}
	s.expectGone(lock, "the program still runs after its timeout")
}

func checkHeldPipes(s *session) {
	for _, tree := range []bool{true, false} {
		spec := s.spec(actLeave, s.newLock(), daemon)
		spec.ProcessTree = tree
		if printed := s.start(spec, nil).succeed("when the program did, while a descendant held its pipes"); printed != ready {
			s.Errorf("the program printed %q before it ended, but %q arrived", ready, printed)
		}
	}
}

func checkReuse(s *session) {
	for i := range 10 {
		word := "call" + strconv.Itoa(i)
		spec := s.spec(actEcho)
		c := s.start(spec, strings.NewReader(word))
		if printed := c.succeed("on a plugin that has served others"); printed != word || c.stderr.String() != word {
			s.Fatalf("%s printed its name, but %.100q and %.100q arrived", word, printed, c.stderr.String())
		}
		spec = s.spec(actReport)
		spec.Environment = append(spec.Environment, word+"=1")
		s.expectEnvironment(s.observe(spec, nil), spec)
	}
}

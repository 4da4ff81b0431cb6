package sdktest

import (
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/sdk"
)

// These checks are about what a program is started with.

func checkArguments(s *session) {
	words := []string{"two  words", "", "*", "$HOME", "a|b;c", "-n", "é日本"}
	if posix || !s.asCommand {
		words = append(words, `it's "quoted"`, `back\slash\`, "%PATH%", "line\nbreak", strings.Repeat("long ", 4000))
	}
	s.expectArguments(s.observe(s.spec(actReport, words...), nil), words)
}

func (s *session) expectArguments(r report, words []string) {
	s.Helper()
	if want := slices.Concat([]string{s.program, programRole, actReport}, words); !slices.Equal(r.Arguments, want) {
		s.Errorf("argv must arrive unchanged, with the executable first:\n got %.100q\nwant %.100q", r.Arguments, want)
	}
}

func checkCommandText(s *session) {
	spec := s.spec(actReport)
	spec.Command = shellSample
	c := s.start(spec, nil)
	if exit := c.wait(withProgram); exit.Code != 3 || c.stdout.String() != shellSampleOutput {
		s.Errorf("command text must reach the shell unchanged: %q gave %q and %d, want %q and 3",
			shellSample, c.stdout.String(), exit.Code, shellSampleOutput)
	}
}

func checkEnvironment(s *session) {
	spec := s.spec(actReport)
	spec.Environment = append(spec.Environment, "PATH=/nowhere", "WORDS=a  b=c 'd' $PATH é")
	if posix {
		spec.Environment = append(spec.Environment, "EMPTY=", "LINES=a\nb")
	}
	s.expectEnvironment(s.observe(spec, nil), spec)
}

func checkEmptyEnvironment(s *session) {
	spec := s.spec(actReport)
	s.expectEnvironment(s.observe(spec, nil), spec)
}

func (s *session) expectEnvironment(r report, spec sdk.Spec) {
	s.Helper()
	for _, variable := range spec.Environment {
		if !slices.Contains(r.Environment, variable) {
			s.Errorf("the program's environment lacks %q", variable)
		}
	}
	var extra []string
	for _, variable := range r.Environment {
		if name, _, _ := strings.Cut(variable, "="); !slices.Contains(spec.Environment, variable) && !addedBySystem(name, s.asCommand) {
			extra = append(extra, name)
		}
	}
	if len(extra) > 0 {
		s.Errorf("the spec has the whole environment, but the program also got %q", extra)
	}
}

func checkWorkdir(s *session) {
	spec := s.spec(actReport)
	spec.Workdir = filepath.Join(s.root, "a földer")
	s.mkdir(spec.Workdir)
	s.expectWorkdir(s.observe(spec, nil), spec)
}

func (s *session) expectWorkdir(r report, spec sdk.Spec) {
	s.Helper()
	if r.Workdir != spec.Workdir {
		s.Errorf("the program ran in %q, not in the spec's workdir %q", r.Workdir, spec.Workdir)
	}
}

func checkRawBytes(s *session) {
	const raw = "caf\xe9\xff"
	spec := s.spec(actReport, raw)
	spec.Environment = append(spec.Environment, "RAW="+raw)
	if runtime.GOOS == "linux" { // macOS refuses such names.
		spec.Workdir = filepath.Join(s.root, raw)
		s.mkdir(spec.Workdir)
	}
	r := s.observe(spec, nil)
	s.expectArguments(r, []string{raw})
	s.expectEnvironment(r, spec)
	s.expectWorkdir(r, spec)
}

func checkDescriptors(s *session) {
	r := s.observe(s.spec(actReport), nil)
	if r.Terminal {
		s.Error("the program has a terminal; give it pipes, and no controlling terminal")
	}
	if len(r.Descriptors) > 0 {
		s.Errorf("the program inherited the descriptors %v; it may have only 0, 1 and 2", r.Descriptors)
	}
}

func checkLaunchFailure(s *session) {
	missing, text := filepath.Join(s.root, "missing"), filepath.Join(s.root, "text")
	s.writeFile(text, "no program\n")
	for what, spoil := range map[string]func(*sdk.Spec){
		"a missing executable":          func(spec *sdk.Spec) { spec.Executable = missing },
		"a file that is not executable": func(spec *sdk.Spec) { spec.Executable = text },
		"a missing workdir":             func(spec *sdk.Spec) { spec.Workdir = missing },
	} {
		spec := s.spec(actExit, "0")
		spoil(&spec)
		c := s.start(spec, nil)
		c.await("for " + what)
		if _, ok := errors.AsType[*sdk.LaunchError](c.err); !ok {
			s.Fatalf("%s must be a launch error, returned before Started; got %+v, error %v", what, c.exit, c.err)
		}
	}
	s.start(s.spec(actExit, "0"), nil).succeed("after a failed launch")
}

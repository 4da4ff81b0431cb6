// Package sdktest is the conformance suite for toolhost backends. It talks to a
// plugin binary over gRPC as a host does, so the plugin may be in any language.
//
//	func TestConformance(t *testing.T) {
//		sdktest.Run(t, sdktest.Options{Path: "./mybackend"})
//	}
//
// The program that the backend is asked to run is the test binary itself, which
// this package takes over before main. The backend must be able to run that
// file, and to show it the root folder. A backend that owns its files needs to share
// neither: the suite copies the binary under that backend's root, through /bin/sh.
package sdktest

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/toolhost/toolhost/sdk"
)

// Options says which plugin to test. It mirrors a policy's backend block.
type Options struct {
	// Path is the plugin's binary, absolute or relative to the test's folder.
	Path   string
	Args   []string
	Config map[string]string
	// Env is what the plugin gets besides PATH, as KEY=VALUE.
	Env []string
}

type check struct {
	name string
	run  func(*session)
}

// Run runs the suite as subtests of t, each against a new plugin process:
// "argv" and "command" for the kinds of spec that the plugin takes, "host" for
// its duties to the host, "claims" for the enforcement that it claims, and
// "capabilities" for those that it declares.
func Run(t *testing.T, o Options) {
	t.Helper()
	path, err := filepath.Abs(o.Path)
	if err != nil {
		t.Fatal(err)
	}
	o.Path = path
	d := describe(t, o)
	var m *machine
	if slices.Contains(d.Capabilities, sdk.OwnsFiles) {
		m = moveIn(t, o)
	}

	group := func(name string, asCommand bool, checks []check) {
		t.Run(name, func(t *testing.T) {
			for _, c := range checks {
				t.Run(c.name, func(t *testing.T) { c.run(newSession(t, o, m, asCommand)) })
			}
		})
	}
	checks := runChecks
	if posix {
		checks = slices.Concat(checks, posixChecks)
	}
	if d.TakesArgv {
		group("argv", false, checks)
	}
	if d.TakesCommand {
		group("command", true, append([]check{{"text", checkCommandText}}, checks...))
	}
	group("host", !d.TakesArgv, hostChecks)
	group("claims", !d.TakesArgv, claimChecks(d.Enforcement))
	group("capabilities", !d.TakesArgv, capabilityChecks(d))
	if m != nil {
		group("own_files", false, []check{{"inspect", checkInspect}})
	}
	if slices.Contains(d.Capabilities, sdk.Concurrent) {
		group("concurrent", !d.TakesArgv, []check{{"cancel_one", checkConcurrent}})
	}
}

func describe(t *testing.T, o Options) sdk.Description {
	t.Helper()
	client, d := newSession(t, o, nil, false).launch()
	client.Close()
	switch {
	case d.Unavailable != "":
		t.Fatalf("the backend cannot run anything here: %s", d.Unavailable)
	case d.Name == "":
		t.Fatal("the backend's description has no name")
	case !d.TakesArgv && !d.TakesCommand:
		t.Fatal("the backend takes neither argv nor command text; set TakesArgv or TakesCommand")
	}
	return d
}

var runChecks = []check{
	{"arguments", checkArguments},
	{"environment", checkEnvironment},
	{"empty_environment", checkEmptyEnvironment},
	{"workdir", checkWorkdir},
	{"descriptors", checkDescriptors},
	{"null_stdin", checkNullStdin},
	{"large_stdin", checkLargeStdin},
	{"unread_stdin", checkUnreadStdin},
	{"open_stdin", checkOpenStdin},
	{"live_output", checkLiveOutput},
	{"large_output", checkLargeOutput},
	{"exit_codes", checkExitCodes},
	{"launch_failure", checkLaunchFailure},
	{"cancel", checkCancel},
	{"cancel_ignored", checkCancelIgnored},
	{"timeout", checkTimeout},
	{"held_pipes", checkHeldPipes},
	{"reuse", checkReuse},
}

var posixChecks = []check{{"raw_bytes", checkRawBytes}, {"signal", checkSignal}}

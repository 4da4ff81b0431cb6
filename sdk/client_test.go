//go:build unix

package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolhost/toolhost/sdk"
)

func TestEveryFieldArrivesWithItsBytes(t *testing.T) {
	t.Parallel()
	client, _ := launch(t)
	setup := sdk.Setup{
		Config: map[string]string{"key": "välue"}, Root: "/root\xff", PrivateDir: "/private\xff",
		Sandbox: sdk.Sandbox{
			Read: []string{"r\xff"}, Write: []string{"w\xff"}, Protect: []string{"p\xff"}, Hide: []string{"h\xff"},
			HostNetwork: true, Processes: 1, MemoryBytes: 1 << 40, CPUTime: time.Minute, FileBytes: 4, OpenFiles: 5,
			Patterns: []sdk.Pattern{{List: sdk.HideList, Folder: "/f\xff", Glob: "*\xff", Except: true}},
		},
		StandIns: sdk.StandIns{Dir: "/s\xff", Paths: []string{"/p\xff"}},
	}
	description, err := client.Describe(t.Context(), setup)
	must(t, err)
	if !reflect.DeepEqual(description, oddDescription) {
		t.Errorf("got %#v", description)
	}
	spec := sdk.Spec{
		Executable: "mirror", Arguments: []string{"", "a\xff"}, Command: "c\xff", Workdir: "/w\xff",
		Environment: []string{"K=\xff"}, Timeout: time.Hour, ProcessTree: true,
	}
	got, exit, err := run(t.Context(), client, spec)
	must(t, err)
	if want := fmt.Sprintf("%#v\n%#v", setup, spec); got != want || exit.Metadata["workdir"] != spec.Workdir {
		t.Errorf(" got %s\nwant %s\nmetadata %q", got, want, exit.Metadata)
	}

	_, _, err = run(t.Context(), client, sdk.Spec{Executable: "refuse", Workdir: "no\xff"})
	if refusal, ok := errors.AsType[*sdk.LaunchError](err); !ok || refusal.Message != "no\xff" || !client.Alive() {
		t.Errorf("got %#v, alive: %v", err, client.Alive())
	}
}

// To os/exec, a nil environment means the plugin's own.
func TestEmptyEnvironmentIsNotNil(t *testing.T) {
	t.Parallel()
	client, _ := launch(t)
	got, _, err := run(t.Context(), client, sdk.Spec{Executable: "mirror"})
	must(t, err)
	if !strings.Contains(got, "Environment:[]string{}") {
		t.Errorf("got %s", got)
	}
}

func TestSpecSize(t *testing.T) {
	t.Parallel()
	client, _ := launch(t)
	got, _, err := run(t.Context(), client, sdk.Spec{Executable: "mirror", Command: strings.Repeat("#", 5<<20)})
	must(t, err)
	if strings.Count(got, "#") != 5<<20 {
		t.Errorf("got %d bytes", len(got))
	}
	_, _, err = run(t.Context(), client, sdk.Spec{Executable: "mirror", Command: strings.Repeat("#", 16<<20)})
	expectError(t, err, "larger than max")
}

func TestDescribe(t *testing.T) {
	t.Parallel()
	client, _ := launch(t)
	description, err := client.Describe(t.Context(), sdk.Setup{Config: map[string]string{"level": "unknown"}})
	must(t, err)
	if description.Enforcement.Network != sdk.NotEnforced {
		t.Errorf("an unknown level became %v", description.Enforcement.Network)
	}
	_, err = client.Describe(t.Context(), sdk.Setup{Config: map[string]string{"error": "bad config"}})
	expectError(t, err, "the plugin failed: bad config")
}

func TestOutputWaitsForTheStart(t *testing.T) {
	t.Parallel()
	client, _ := launch(t)
	got, _, err := run(t.Context(), client, sdk.Spec{Executable: "eager"})
	must(t, err)
	if got != "early" {
		t.Errorf("got %q", got)
	}
}

func TestBrokenRunEndsThePlugin(t *testing.T) {
	t.Parallel()
	for act, want := range map[string]string{"unstarted": "before the start", "twice": "the launch twice", "fail": "the engine broke"} {
		client, _ := launch(t)
		_, _, err := run(t.Context(), client, sdk.Spec{Executable: act})
		expectError(t, err, want)
		if client.Alive() {
			t.Errorf("%s: the plugin still runs", act)
		}
	}
}

func TestOneRunAtATime(t *testing.T) {
	t.Parallel()
	client, _ := launch(t)
	ctx, cancel := context.WithCancel(t.Context())
	_, program, wait := startSleeper(ctx, t, client)
	_, _, err := run(t.Context(), client, sdk.Spec{Command: "true"})
	expectError(t, err, "busy")
	cancel()
	must(t, wait())
	expectGone(t, program)
	_, _, err = run(t.Context(), client, sdk.Spec{Command: "true"})
	must(t, err)
}

func TestPluginSignalledDuringARun(t *testing.T) {
	t.Parallel()
	for signal, want := range map[syscall.Signal]string{
		syscall.SIGKILL: "the plugin process died", syscall.SIGSTOP: "did not answer when told to stop", syscall.SIGTERM: "the plugin",
	} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			client, _ := launch(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			plugin, program, wait := startSleeper(ctx, t, client)
			must(t, syscall.Kill(plugin, signal))
			if signal == syscall.SIGSTOP {
				eventually(t, "the plugin has stopped", func() bool { return state(plugin) == 'T' })
				cancel()
			}
			expectError(t, wait(), want)
			expectGone(t, plugin, program)
		})
	}
}

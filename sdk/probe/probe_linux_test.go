package probe

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/sdk"
)

func TestMain(m *testing.M) {
	Init()
	os.Exit(m.Run())
}

// runner is a backend that is only its Run.
type runner func(context.Context, sdk.Spec, sdk.Streams) (sdk.Exit, error)

func (runner) Describe(context.Context, sdk.Setup) (sdk.Description, error) {
	return sdk.Description{}, nil
}

func (r runner) Run(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	return r(ctx, spec, streams)
}

func unconfined(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
	cmd := exec.CommandContext(ctx, spec.Executable, spec.Arguments...)
	cmd.Dir, cmd.Env = spec.Workdir, spec.Environment
	cmd.Stdin, cmd.Stdout, cmd.Stderr = streams.Stdin, streams.Stdout, streams.Stderr
	return sdk.Exit{}, cmd.Run()
}

func options(t *testing.T) Options {
	binary, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return Options{Binary: binary, Setup: sdk.Setup{Root: t.TempDir()}}
}

func TestUnconfinedBackendIsFoundOutAndCleanedUpAfter(t *testing.T) {
	o := options(t)
	o.Setup.Sandbox.Protect = []string{o.Setup.Root}
	temp := filepath.Join(t.TempDir(), strings.Repeat("long", 30))
	if err := os.Mkdir(temp, 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("TMPDIR", temp)
	// What confines the test confines the program too.
	confined, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0)
	var all sync.WaitGroup
	for range 3 {
		all.Go(func() {
			f, err := Run(t.Context(), runner(unconfined), o)
			if confined == 1 {
				f.Enforcement.Syscall, f.Enforcement.Identity = sdk.NotEnforced, sdk.NotEnforced
			}
			if want := (sdk.Enforcement{ProcessTreeCleanup: sdk.Enforced, Timeout: sdk.Enforced}); err != nil || f.Enforcement != want {
				t.Errorf("got %+v, %v", f, err)
			}
			for _, want := range []string{"read a file", "changed a file", "protected", "TCP port", "socket file", "abstract socket", "daemon outlived", "no ceiling"} {
				if !strings.Contains(strings.Join(f.Notes, "\n"), want) {
					t.Errorf("no note of %q in %q", want, f.Notes)
				}
			}
		})
	}
	all.Wait()
	for _, dir := range []string{temp, o.Setup.Root} {
		if litter, _ := os.ReadDir(dir); len(litter) > 0 {
			t.Errorf("%s holds %v", dir, litter)
		}
	}
	lines, _ := filepath.Glob("/proc/*/cmdline")
	for _, path := range lines {
		if line, _ := os.ReadFile(path); strings.HasPrefix(string(line), o.Binary+"\x00"+daemonRole) {
			t.Errorf("%s is a daemon", path)
		}
	}
}

func TestForgedReportDoesNotHideWhatTheHostSees(t *testing.T) {
	o := options(t)
	f, err := Run(t.Context(), runner(func(ctx context.Context, spec sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
		control, _ := fingerprint(o.Binary)
		_, _ = io.WriteString(streams.Stdout, `{"Control":"`+control+`"}`)
		streams.Stdout = io.Discard
		return unconfined(ctx, spec, streams)
	}), o)
	if e := f.Enforcement; err != nil || max(e.Filesystem, e.Network, e.DaemonEscape) != sdk.NotEnforced {
		t.Errorf("got %+v, %v", f, err)
	}
}

func TestNoFindingWithoutControl(t *testing.T) {
	for want, c := range map[string]struct {
		output string
		err    error
	}{"control": {"{}", nil}, "no report": {"", nil}, "refused": {"", errors.New("refused")}} {
		f, err := Run(t.Context(), runner(func(_ context.Context, _ sdk.Spec, streams sdk.Streams) (sdk.Exit, error) {
			_, _ = io.WriteString(streams.Stdout, c.output)
			return sdk.Exit{}, c.err
		}), options(t))
		if err == nil || !strings.Contains(err.Error(), want) || f.Enforcement != (sdk.Enforcement{}) {
			t.Errorf("got %+v, %v; want an error with %q", f, err, want)
		}
	}
}

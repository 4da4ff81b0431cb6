//go:build unix

package host_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/audit"
	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/plugins/builtin"
	"github.com/toolhost/toolhost/redaction"
	"github.com/toolhost/toolhost/redaction/evidence"
)

func TestMain(m *testing.M) {
	builtin.Init()
	os.Exit(testbin.Run(m))
}

// newPolicy allows sh, and every built-in tool.
func newPolicy(t testing.TB) *config.Policy {
	policy := config.New(t.TempDir())
	policy.StateDir = t.TempDir()
	policy.Process.SearchPaths = []string{"/usr/bin", "/bin"}
	policy.Executables = []governance.Executable{{Label: "sh"}}
	allow(policy, governance.BuiltinTools()...)
	return policy
}

func allow(policy *config.Policy, ids ...string) {
	policy.Tools.Allow = ids
	policy.Profiles["default"] = governance.Profile{Allow: ids}
}

func open(t testing.TB, policy *config.Policy, options host.Options) *host.Host {
	t.Helper()
	options.Binary = testbin.Path(t, "cmd/toolhost")
	h, err := host.Open(policy, options)
	must(t, err)
	t.Cleanup(h.Close)
	return h
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sh(script string) host.Request {
	return host.Request{Executable: "sh", Arguments: []string{"-c", script}, Provenance: governance.Trusted}
}

func codeOf(result evidence.Envelope) evidence.Code {
	if result.Error == nil {
		return ""
	}
	return result.Error.Code
}

func expect(t testing.TB, result evidence.Envelope, code evidence.Code) {
	t.Helper()
	if codeOf(result) != code || (code == "" && result.TerminationReason != evidence.Exited) {
		t.Fatalf("got %s, want error code %q", evidence.Marshal(result), code)
	}
}

func exists(policy *config.Policy, name string) bool {
	_, err := os.Stat(filepath.Join(policy.Process.Root, name))
	return err == nil
}

// sink is an audit sink that can be made to fail.
type sink struct {
	mu     sync.Mutex
	events []audit.Event
	fault  func(audit.Event) error
}

func (s *sink) Record(event audit.Event) error {
	if s.fault != nil {
		if err := s.fault(event); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, event)
	return nil
}

func (s *sink) kinds() (kinds []audit.Kind) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, event := range s.events {
		kinds = append(kinds, event.Kind)
	}
	return kinds
}

func (s *sink) expect(t *testing.T, want ...audit.Kind) {
	t.Helper()
	if got := s.kinds(); !slices.Equal(got, want) {
		t.Fatalf("audited %v, want %v", got, want)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// onOutput returns a writer that calls f at the first output.
func onOutput(f func()) io.Writer {
	var once sync.Once
	return writerFunc(func(p []byte) (int, error) {
		once.Do(f)
		return len(p), nil
	})
}

func TestConcurrentCallsKeepTheirOwnOutputWithinTheLimit(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	policy := newPolicy(t)
	policy.Limits.Concurrency = 3
	h := open(t, policy, host.Options{})
	defer h.Close()
	var calls sync.WaitGroup
	for i := range 24 {
		calls.Go(func() {
			result := h.Run(t.Context(), sh(fmt.Sprintf("mkdir %d; sleep 0.02; echo %[1]d $(ls | wc -l); rmdir %[1]d", i)))
			own, running, _ := strings.Cut(strings.TrimSpace(result.Stdout), " ")
			if n, err := strconv.Atoi(running); err != nil || own != strconv.Itoa(i) || n > 3 {
				t.Errorf("call %d: %s", i, evidence.Marshal(result))
			}
		})
	}
	calls.Wait()
}

func TestCancellation(t *testing.T) {
	policy := newPolicy(t)
	policy.Limits.Concurrency = 1
	h := open(t, policy, host.Options{})

	running := sh("echo so far; sleep 60")
	running.Stdout = onOutput(func() {
		// A call that waits for the one slot can be cancelled too, and never runs.
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		if result := h.Run(ctx, sh("touch queued")); codeOf(result) != evidence.CodeCancelled || exists(policy, "queued") {
			t.Errorf("the queued call: %s", evidence.Marshal(result))
		}
		go h.Close()
	})
	result := h.Run(t.Context(), running)
	if expect(t, result, evidence.CodeCancelled); result.Stdout != "so far\n" {
		t.Errorf("the output so far is %q", result.Stdout)
	}
	expect(t, h.Run(t.Context(), sh("true")), evidence.CodeCancelled)
}

func TestTheCallAfterADeadPluginGetsANewOne(t *testing.T) {
	h := open(t, newPolicy(t), host.Options{})
	first, second := h.Run(t.Context(), sh("echo $PPID")), h.Run(t.Context(), sh("echo $PPID"))
	if first.Stdout != second.Stdout {
		t.Errorf("a living plugin was not reused: %q, then %q", first.Stdout, second.Stdout)
	}
	expect(t, h.Run(t.Context(), sh("kill -9 $PPID; sleep 60")), evidence.CodeBackendFailed)
	expect(t, h.Run(t.Context(), sh("true")), "")
}

func TestRequestLimits(t *testing.T) {
	policy := newPolicy(t)
	policy.Environment.Overrides = []string{"A", "B"}
	h := open(t, policy, host.Options{})
	for name, limit := range map[string]func(*host.Limits) *int{
		"stdin":             func(l *host.Limits) *int { return &l.StdinBytes },
		"argument count":    func(l *host.Limits) *int { return &l.ArgumentCount },
		"argument bytes":    func(l *host.Limits) *int { return &l.ArgumentBytes },
		"environment count": func(l *host.Limits) *int { return &l.EnvironmentCount },
		"environment bytes": func(l *host.Limits) *int { return &l.EnvironmentBytes },
	} {
		for value, want := range map[int]evidence.Code{0: "", 1 << 30: "", 1: evidence.CodeLimitExceeded, -1: evidence.CodeInvalidRequest} {
			request := sh("true")
			request.Stdin, request.Environment = []byte("input"), map[string]string{"A": "1", "B": "2"}
			*limit(&request.Limits) = value
			if got := codeOf(h.Run(t.Context(), request)); got != want {
				t.Errorf("%s limit of %d: got %q, want %q", name, value, got, want)
			}
		}
	}
}

func TestCallerMetadataStaysInItsPlace(t *testing.T) {
	secret := rand.Text()
	events := new(sink)
	h := open(t, newPolicy(t), host.Options{Audit: events, Secrets: []redaction.Secret{{Name: "own", Value: secret}}})
	request := sh("true")
	request.Metadata = map[string]string{"ticket": secret, "Exit-Code": "9"}
	result := h.Run(t.Context(), request)
	for _, metadata := range []map[string]string{result.Metadata, events.events[0].Metadata} {
		if len(metadata) != 1 || metadata["ticket"] != "[REDACTED:own]" {
			t.Errorf("metadata is %v", metadata)
		}
	}
}

func TestFailingAuditSink(t *testing.T) {
	for name, fail := range map[string]func() error{"error": func() error { return errors.New("full") }, "panic": func() error { panic("full") }} {
		for _, kind := range []audit.Kind{audit.Started, audit.Ended} {
			t.Run(name+" at "+string(kind), func(t *testing.T) {
				policy := newPolicy(t)
				h := open(t, policy, host.Options{Audit: &sink{fault: func(event audit.Event) error {
					if event.Kind == kind {
						return fail()
					}
					return nil
				}}})
				result := h.Run(t.Context(), sh("touch ran"))
				expect(t, result, evidence.CodeAuditFailed)
				if ran := kind == audit.Ended; exists(policy, "ran") != ran || (result.TerminationReason == evidence.Exited) != ran {
					t.Errorf("ran: %v, result: %s", exists(policy, "ran"), evidence.Marshal(result))
				}
			})
		}
	}
}

func TestAReaderThatStopsReadingDoesNotHoldTheCall(t *testing.T) {
	h := open(t, newPolicy(t), host.Options{})
	request := sh("seq 1000000")
	request.Limits.Timeout = 500 * time.Millisecond
	request.Stdout = onOutput(func() { <-t.Context().Done() })
	expect(t, h.Run(t.Context(), request), evidence.CodeTimedOut)

	request.Stdout = writerFunc(func([]byte) (int, error) { return 0, io.ErrClosedPipe })
	request.Limits.Timeout = 0
	expect(t, h.Run(t.Context(), request), evidence.CodeCancelled)
}

func TestAJobsEndReachesAnOwnSinkThroughTheNextHost(t *testing.T) {
	policy := newPolicy(t)
	first, next := new(sink), new(sink)
	job := open(t, policy, host.Options{Audit: first}).Start(t.Context(), sh("read line; exit 7"))
	first.expect(t, audit.Started)

	h := open(t, policy, host.Options{Audit: next})
	_, err := h.Input(t.Context(), host.InputRequest{OperationID: job.OperationID, Close: true, Provenance: governance.Trusted})
	must(t, err)
	_, err = h.Output(t.Context(), host.OutputRequest{OperationID: job.OperationID, Wait: time.Minute})
	must(t, err)
	for range 2 {
		ended, err := h.Stop(t.Context(), job.OperationID)
		if must(t, err); *ended.ExitCode != 7 {
			t.Fatalf("the job ended as %s", evidence.Marshal(ended))
		}
	}
	ends := slices.DeleteFunc(next.events, func(event audit.Event) bool { return event.Kind != audit.Ended })
	if len(ends) != 1 || *ends[0].ExitCode != 7 {
		t.Errorf("the ends audited are %+v", ends)
	}
}

func TestPagesAddUpToTheOutput(t *testing.T) {
	h := open(t, newPolicy(t), host.Options{})
	request := sh(`for i in $(seq 300); do printf 'é😀 %s\r\n' $i; done`)
	whole := h.Run(t.Context(), request).Stdout
	request.Limits.StdoutBytes = 100
	id := h.Run(t.Context(), request).OperationID
	for _, size := range []int{2, 7, 64, 1 << 20} {
		var text strings.Builder
		for offset, more := int64(0), true; more; {
			page, err := h.Output(t.Context(), host.OutputRequest{OperationID: id, Offset: offset, MaxBytes: size})
			must(t, err)
			text.WriteString(page.Stdout)
			offset, more = *page.NextOffset, page.StdoutTruncated
		}
		if text.String() != whole {
			t.Errorf("pages of %d bytes give %q", size, text.String())
		}
	}
}

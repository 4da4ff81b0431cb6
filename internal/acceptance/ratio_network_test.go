//go:build linux

package acceptance

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host"
)

// transfer is curl's work against a server on the loopback.
type transfer struct {
	b *testing.B
	// address is the server's, and arguments are curl's.
	address   string
	arguments []string
}

// newTransfer asks for so many bytes, so many times, each on a fresh connection.
func newTransfer(b *testing.B, size, times int) transfer {
	chunk := make([]byte, min(size, 1<<20))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Connection", "close")
		w.Header().Set("Content-Length", strconv.Itoa(size))
		for range size / len(chunk) {
			_, _ = w.Write(chunk)
		}
	}))
	b.Cleanup(server.Close)
	// An empty --noproxy has the peer's proxy used for the loopback too, which it cannot reach otherwise.
	arguments := []string{"-q", "-sS", "--fail", "--fail-early", "--noproxy", "", "-o", "/dev/null", fmt.Sprintf("%s/[1-%d]", server.URL, times)}
	return transfer{b, server.Listener.Addr().String(), arguments}
}

func download(b *testing.B) transfer    { return newTransfer(b, 1<<30, 1) }
func connections(b *testing.B) transfer { return newTransfer(b, 1, 1000) }

func (t transfer) direct() func() {
	return withPipes(t.b, func() *exec.Cmd {
		cmd := exec.Command("/usr/bin/curl", t.arguments...)
		cmd.Env = []string{}
		return cmd
	})
}

func (t transfer) sandboxed() func() {
	h := newProject(t.b, config.LinuxSandbox, fmt.Sprintf("sandbox { hosts = [%q] }\nexecutable \"curl\" { allow_untrusted = true }", t.address)).open()
	return func() {
		result := h.Run(t.b.Context(), host.Request{Executable: "curl", Arguments: t.arguments})
		if result.Error != nil || *result.ExitCode != 0 {
			t.b.Fatal(result.Error, result.Stderr)
		}
	}
}

// peer runs curl in npm's @anthropic-ai/sandbox-runtime, whose start is timed too.
func (t transfer) peer() func() {
	srt, err := exec.LookPath("srt")
	if err != nil {
		t.b.Skip("@anthropic-ai/sandbox-runtime is not installed")
	}
	address, _, _ := strings.Cut(t.address, ":")
	settings := filepath.Join(t.b.TempDir(), "settings.json")
	must(t.b, os.WriteFile(settings, fmt.Appendf(nil,
		`{"network":{"allowedDomains":[%q],"deniedDomains":[]},"filesystem":{"denyRead":[],"allowWrite":[],"denyWrite":[]}}`, address), 0o644))
	return withPipes(t.b, func() *exec.Cmd {
		cmd := exec.Command(srt, "--settings", settings, "-c", "/usr/bin/curl '"+strings.Join(t.arguments, "' '")+"'")
		cmd.Dir, cmd.Env = filepath.Dir(settings), []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Dir(settings)}
		return cmd
	})
}

func BenchmarkRatioDownloadToDirect(b *testing.B) {
	t := download(b)
	contest{rounds: 5, calls: 1, target: 4}.run(b, t.sandboxed(), t.direct())
}

func BenchmarkRatioDownloadToSandboxRuntime(b *testing.B) {
	t := download(b)
	contest{rounds: 3, calls: 1, target: 0.25}.run(b, t.sandboxed(), t.peer())
}

func BenchmarkRatioConnectionsToDirect(b *testing.B) {
	t := connections(b)
	contest{rounds: 7, calls: 1, target: 2}.run(b, t.sandboxed(), t.direct())
}

func BenchmarkRatioConnectionsToSandboxRuntime(b *testing.B) {
	t := connections(b)
	contest{rounds: 3, calls: 1, target: 1}.run(b, t.sandboxed(), t.peer())
}

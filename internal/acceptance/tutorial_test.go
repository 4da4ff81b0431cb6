//go:build unix

package acceptance

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/toolhost/toolhost/internal/testbin"
)

const (
	tutorial = "../../docs/tutorial.md"
	// questionEnd is the last that toolhost prints before it waits for an answer.
	questionEnd = "[N] no: "
)

var shownAnswer = regexp.MustCompile(regexp.QuoteMeta(questionEnd) + `(\w+)`)

// TestTheTutorialWorks follows the page as a reader does, in one shell at a terminal.
// Only the registry's name and the server's port are replaced.
func TestTheTutorialWorks(t *testing.T) {
	t.Parallel()
	needSandbox(t)
	for _, program := range []string{"npm", "git", "curl"} {
		if _, err := exec.LookPath(program); err != nil {
			testbin.Skip(t, err.Error())
		}
	}
	host := leftPadRegistry(t)
	page := strings.NewReplacer("registry.npmjs.org", host, "3000", unusedPort(t)).Replace(read(t, tutorial))

	home := t.TempDir()
	t.Cleanup(func() { removeAll(home) })
	npmrc := "registry=http://" + host + "/\naudit=false\nupdate-notifier=false\n"
	must(t, os.WriteFile(filepath.Join(home, ".npmrc"), []byte(npmrc), 0o644))

	var session strings.Builder
	for _, block := range codeBlock.FindAllStringSubmatch(page, -1) {
		switch language, text := block[1], block[2]; language {
		case "console":
			session.WriteString(text)
		case "js": // Its first line is a comment with the file's name.
			comment, _, _ := strings.Cut(text, "\n")
			name := strings.TrimPrefix(comment, "// ")
			must(t, os.WriteFile(filepath.Join(home, name), []byte(text), 0o644))
			fmt.Fprintf(&session, "$ mv ~/%s .\n", name)
		}
	}
	script, want := parseSession(session.String())

	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	// If the page's own stop is never reached, the trap ends the server.
	cmd := exec.CommandContext(ctx, "sh", "-c", "trap 'toolhost jobs stop $job' EXIT\n"+script)
	cmd.Dir = home
	cmd.Env = []string{"HOME=" + home, "TERM=dumb", "PATH=" + filepath.Dir(testbin.Path(t, "cmd/toolhost")) + ":" + os.Getenv("PATH")}
	var answers []string
	for _, found := range shownAnswer.FindAllStringSubmatch(page, -1) {
		answers = append(answers, found[1])
	}
	if output := atTerminal(t, cmd, answers); !want.MatchString(output) {
		t.Errorf("the tutorial shows:\n%s\nbut its commands print:\n%s", &session, output)
	}
}

// atTerminal runs cmd, types an answer to each question, and returns all that the terminal showed.
func atTerminal(t *testing.T, cmd *exec.Cmd, answers []string) string {
	terminal, err := pty.Start(cmd)
	must(t, err)
	defer terminal.Close()
	var shown []byte
	for screen := bufio.NewReader(terminal); ; {
		next, err := screen.ReadByte()
		if err != nil { // The last program has closed the terminal.
			break
		}
		shown = append(shown, next)
		if !bytes.HasSuffix(shown, []byte(questionEnd)) {
			continue
		}
		answer := "n"
		if len(answers) > 0 {
			answer, answers = answers[0], answers[1:]
		} else {
			t.Error("toolhost asked more questions than the page shows")
		}
		_, err = terminal.WriteString(answer + "\n")
		must(t, err)
	}
	_ = cmd.Wait()
	return strings.ReplaceAll(string(shown), "\r\n", "\n")
}

// leftPadRegistry serves one npm package on the loopback, and returns the server's host and port.
func leftPadRegistry(t *testing.T) string {
	dir := t.TempDir()
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	host := "localhost:" + strconv.Itoa(server.Listener.Addr().(*net.TCPAddr).Port)

	must(t, os.Mkdir(filepath.Join(dir, "package"), 0o755))
	for name, content := range map[string]string{
		"package/package.json": `{"name": "left-pad", "version": "1.0.0"}`,
		"package/index.js":     `module.exports = (value, width, fill) => String(value).padStart(width, fill);`,
		"left-pad": `{"name": "left-pad", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0":
			{"name": "left-pad", "version": "1.0.0", "dist": {"tarball": "http://` + host + `/left-pad.tgz"}}}}`,
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	in(t, dir, nil, "tar", "czf", "left-pad.tgz", "package")
	return host
}

func unusedPort(t *testing.T) string {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	return strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
}

//go:build linux

package acceptance

// This file times whole commands on real work.

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/audit"
)

// goSource returns the first bytes of the files in a folder of Go's own source.
func goSource(b *testing.B, folder string, size int) (text []byte) {
	goroot, err := exec.Command("go", "env", "GOROOT").Output()
	must(b, err)
	source := os.DirFS(filepath.Join(strings.TrimSpace(string(goroot)), "src"))
	must(b, fs.WalkDir(source, folder, func(name string, _ fs.DirEntry, err error) error {
		if err != nil || len(text) >= size || filepath.Ext(name) != ".go" {
			return err
		}
		content, err := fs.ReadFile(source, name)
		text = append(text, content...)
		return err
	}))
	return text[:size]
}

// This needs gitleaks on PATH, or its path in GITLEAKS.
func BenchmarkRatioRedactToGitleaks(b *testing.B) {
	gitleaks, err := exec.LookPath(cmp.Or(os.Getenv("GITLEAKS"), "gitleaks"))
	if err != nil {
		b.Skip("install it with: go install github.com/zricethezav/gitleaks/v8@latest")
	}
	p := starterProject(b)
	path := filepath.Join(b.TempDir(), "source")
	must(b, os.WriteFile(path, goSource(b, ".", 10e6), 0o644))
	// Both read the file on stdin, and write to the null device.
	filter := func(command func() *exec.Cmd) func() {
		return func() {
			file, err := os.Open(path)
			must(b, err)
			defer file.Close()
			cmd := command()
			cmd.Stdin = file
			must(b, cmd.Run())
		}
	}
	contest{rounds: 3, calls: 1, target: 1.0 / 150}.run(b,
		filter(func() *exec.Cmd { return p.command("redact") }),
		filter(func() *exec.Cmd { return exec.Command(gitleaks, "stdin", "--no-banner", "--exit-code=0") }))
}

func BenchmarkRatioStartToOneShot(b *testing.B) {
	p := starterProject(b)
	call, _ := p.serve()
	// The pause lets the job before come to its end.
	contest{rounds: 10, calls: 5, pause: 50 * time.Millisecond, target: 0.7}.run(b, func() { call("start_process", "op_") }, p.oneShot())
}

// Each ratio is of the time inside, less that of an empty call, to the time outside.
func BenchmarkRatioInsideToOutside(b *testing.B) {
	p := starterProject(b)
	p.fill(1)
	for name, text := range map[string]string{
		".gitignore":       "/app/app\n",
		"app/go.mod":       "module app\n\ngo 1.26\n",
		"app/main.go":      "package main\n\nimport \"net/http\"\n\nvar stamp string\n\nfunc main() { println(stamp, http.ListenAndServe(\"\", nil)) }\n",
		"app/package.json": `{"scripts": {"test": "node --test"}}`,
		"app/a.test.js":    "require('node:test')('adds', () => require('node:assert').equal(1 + 1, 2))\n",
	} {
		must(b, os.MkdirAll(filepath.Dir(filepath.Join(p.root, name)), 0o755))
		must(b, os.WriteFile(filepath.Join(p.root, name), []byte(text), 0o644))
	}
	outside := func(text string) func() {
		return withPipes(b, func() *exec.Cmd {
			cmd := exec.Command("bash", "-c", text)
			cmd.Dir = p.root
			return cmd
		})
	}
	outside("git add -A && git -c user.name=A -c user.email=a@example.com -c gc.auto=0 commit -qm first")()
	for _, work := range [][2]string{
		{"GoBuild", "cd app && go build -buildvcs=false -ldflags=-X=main.stamp=$RANDOM"},
		{"NpmTest", "cd app && npm test"},
		{"GitStatus", "git status"},
	} {
		b.Run(work[0], func(b *testing.B) {
			times := contest{rounds: 4, calls: 5}.medians(p.shellByAPI(work[1]), p.callByAPI(), outside(work[1]))
			report(b, times[0]-times[1], times[2], 1.05)
		})
	}
}

func BenchmarkRatioLongLogToShort(b *testing.B) {
	lastTen := func(records int) func() {
		p := newProject(b, config.LocalSpawn, allowTrue)
		log := audit.NewLog(p.state())
		defer log.Close()
		for i := range records {
			must(b, log.Record(audit.Event{Time: time.Now(), Kind: audit.Started, OperationID: fmt.Sprint("op_", i), Command: strings.Repeat("filler ", 60)}))
		}
		return withPipes(b, func() *exec.Cmd { return p.command("audit", "list", "--last", "10") })
	}
	contest{rounds: 10, calls: 5, target: 1.5}.run(b, lastTen(500_000), lastTen(100))
}

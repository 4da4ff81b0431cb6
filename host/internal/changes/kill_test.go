//go:build linux

package changes

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/toolhost/toolhost/host/change"
)

const victimVariable = "CHANGES_TEST_VICTIM"

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimVariable); dir != "" {
		victim(project{dir})
	}
	os.Exit(m.Run())
}

type panicker struct{}

func (panicker) Helper()                             {}
func (panicker) Fatalf(format string, values ...any) { panic(fmt.Sprintf(format, values...)) }

// victim wrecks a project and undoes that, until it is killed. Its store is small
// enough to be tidied often.
func victim(p project) {
	r := p.recorder()
	r.setup.KeepBytes = 2 << 20
	fmt.Println("ready")
	for {
		record(panicker{}, r, func() {
			for i := range 20 {
				path := filepath.Join(p.root(), fmt.Sprint(i))
				must(panicker{}, errors.Join(os.RemoveAll(path), os.WriteFile(path, fmt.Append(nil, rand.Perm(2000)), 0o600)))
			}
		})
		undo(panicker{}, r, UndoRequest{})
	}
}

func TestAKillAtAnyMomentLosesNothing(t *testing.T) {
	p := newProject(t, t.TempDir())
	for i := range 100 {
		path := filepath.Join(p.root(), fmt.Sprint(i%20), fmt.Sprint(i))
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, fmt.Append(nil, i), 0o644)))
	}
	want, random := snapshot(t, p.root()), rand.New(rand.NewPCG(1, 2))
	interruptedUndos, interruptedCalls := 0, 0
	for round := 0; round < 40 || interruptedUndos == 0 || interruptedCalls == 0; round++ {
		if round == 1000 {
			t.Fatalf("the kills hit %d undos and %d calls", interruptedUndos, interruptedCalls)
		}
		cmd := exec.Command(os.Args[0])
		cmd.Env, cmd.Stderr = append(os.Environ(), victimVariable+"="+p.dir), os.Stderr
		output, err := cmd.StdoutPipe()
		must(t, errors.Join(err, cmd.Start()))
		_, err = bufio.NewReader(output).ReadString('\n')
		time.Sleep(time.Duration(random.Int64N(int64(150 * time.Millisecond))))
		must(t, errors.Join(err, cmd.Process.Kill()))
		if err := cmd.Wait(); !strings.Contains(err.Error(), "killed") {
			t.Fatalf("the victim ended by itself: %v", err)
		}

		r := p.recorder()
		must(t, r.inTurn(t.Context(), func() error {
			if r.journal.any((*running).isProgram) {
				interruptedCalls++
			} else if len(r.journal.Running) > 0 {
				interruptedUndos++
			}
			return nil
		}))
		must(t, r.Settle(t.Context()))
		if !maps.Equal(snapshot(t, p.root()), want) {
			undo(t, r, UndoRequest{})
		}
		expectSame(t, fmt.Sprint("round ", round), snapshot(t, p.root()), want)
		if _, err := r.Undo(context.Background(), UndoRequest{}); !errors.Is(err, change.ErrNothingToUndo) {
			t.Fatalf("round %d: more is left to undo: %v", round, err)
		}
		r.Close()
	}
}

// TestAsOrdinaryUser has root run the tests again without its rights, so that modes count.
func TestAsOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Log("the tests already run as an ordinary user")
		return
	}
	dir, err := os.MkdirTemp("", "ordinary")
	must(t, err)
	defer os.RemoveAll(dir)
	program, err := os.ReadFile(os.Args[0])
	must(t, errors.Join(err, os.Chmod(dir, 0o777), os.WriteFile(filepath.Join(dir, "test"), program, 0o755)))
	cmd := exec.Command("./test", "-test.run=TestUndoRestoresAnyTree")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 1234, Gid: 1234}}
	if output, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

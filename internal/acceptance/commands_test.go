//go:build unix

package acceptance

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/internal/testbin"
)

// patience is generous, since it only bounds a test that is about to fail.
const patience = 20 * time.Second

var commands = map[string]func(*testscript.TestScript, bool, []string){
	"registry": registry, "inetd": inetd, "fill": fill,
	"exits": exits, "eventually": eventually, "field": field, "keep": keep, "secret": secret, "gone": gone, "needs": needs,
}

func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

func soon(condition func() bool) bool {
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func eventually(ts *testscript.TestScript, _ bool, args []string) {
	if !soon(func() bool { return ts.Exec(args[0], args[1:]...) == nil }) {
		ts.Fatalf("it never succeeded")
	}
}

// lookup returns a string as it is, any other value as JSON, and "absent" for none.
func lookup(ts *testscript.TestScript, path string) string {
	value := json.RawMessage(ts.ReadFile("stdout"))
	for step := range strings.SplitSeq(path, ".") {
		if index, err := strconv.Atoi(step); err == nil {
			var list []json.RawMessage
			if ts.Check(json.Unmarshal(value, &list)); index >= len(list) {
				return "absent"
			}
			value = list[index]
			continue
		}
		var object map[string]json.RawMessage
		if ts.Check(json.Unmarshal(value, &object)); object[step] == nil {
			return "absent"
		}
		value = object[step]
	}
	text := string(value)
	_ = json.Unmarshal(value, &text)
	return text
}

func field(ts *testscript.TestScript, negated bool, args []string) {
	if value := lookup(ts, args[0]); regexp.MustCompile(`(?s)^(?:`+args[1]+`)$`).MatchString(value) == negated {
		ts.Fatalf("%s is %.300q", args[0], value)
	}
}

func keep(ts *testscript.TestScript, _ bool, args []string) {
	value := strings.TrimSpace(ts.ReadFile("stdout"))
	if len(args) > 1 {
		value = lookup(ts, args[1])
	}
	if value == "" || value == "absent" {
		ts.Fatalf("there is nothing to keep")
	}
	ts.Setenv(args[0], value)
}

func secret(ts *testscript.TestScript, _ bool, args []string) { ts.Setenv(args[0], rand.Text()) }

func running(text string) bool {
	processes, _ := exec.Command("ps", "-A", "-ww", "-o", "args=").Output()
	return strings.Contains(string(processes), text)
}

func gone(ts *testscript.TestScript, negated bool, args []string) {
	if !soon(func() bool { return running(args[0]) == negated }) {
		ts.Fatalf("processes with %q: found %v, want %v", args[0], !negated, negated)
	}
}

func needs(ts *testscript.TestScript, _ bool, args []string) {
	t := ts.Value(testKey{}).(testscript.T)
	for _, name := range args {
		if name == "sandbox" {
			needSandbox(t)
		} else if ts.Exec("/bin/sh", "-c", `command -v "$0"`, name) != nil {
			testbin.Skip(t, "this machine has no "+name)
		}
	}
}

// testKey finds a script's testscript.T among its values.
type testKey struct{}

func needSandbox(t testbin.Skipper) {
	if problem := sandboxProblem(); problem != "" {
		testbin.Skip(t, "the sandbox does not work here: "+problem)
	}
}

var sandboxProblem = sync.OnceValue(func() string {
	dir, err := os.MkdirTemp("", "sandbox")
	if err != nil {
		return err.Error()
	}
	defer removeAll(dir)
	policy := config.New(dir)
	policy.StateDir = filepath.Join(dir, "state")
	policy.Process.Backend, policy.Process.RequiredConfinement = config.LinuxSandbox, governance.Hardened
	binary, err := testbin.Build("cmd/toolhost")
	if err != nil {
		return err.Error()
	}
	h, err := host.Open(policy, host.Options{Binary: binary})
	if err != nil {
		return err.Error()
	}
	defer h.Close()
	return h.Status(context.Background()).UnavailableReason
})

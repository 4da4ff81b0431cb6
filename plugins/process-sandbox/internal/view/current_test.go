//go:build linux && (amd64 || arm64)

package view

import (
	"os/exec"
	"testing"
	"time"

	"github.com/toolhost/toolhost/sdk"
)

func TestViewIsReusedUntilSomethingChanges(t *testing.T) {
	run := func(dir, command string) {
		cmd := exec.Command("/bin/sh", "-ec", command)
		cmd.Dir = dir
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command, err, output)
		}
	}
	plan := func(source *Source) *View {
		v, err := source.Plan()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
	newSource := func(setup sdk.Setup) *Source {
		source, err := NewSource(setup)
		if err != nil {
			t.Fatal(err)
		}
		return source
	}
	const unrelated = `touch other .git/index`
	setups := map[string]sdk.Setup{}
	for _, change := range []string{
		unrelated,
		`touch new; mv new .git/config`,
		`mkdir ../copies/hooks`,
		`touch new; mv new policy`,
		`mkdir ../tools`,
		`touch sub/deep/new.yml`,
		`mkdir -p a/b; touch a/b/new.yml`,
		`mv sub old; mkdir -p sub/deep; touch sub/deep/new.yml`,
		`mkdir -p ../elsewhere/deep; touch ../elsewhere/deep/new.yml; rm -r sub; mv ../elsewhere sub`,
	} {
		dir := t.TempDir()
		run(dir, `mkdir -p root/.git/hooks root/sub/deep; mkdir -m 700 copies; cd root; touch .git/config ../copies/config policy`)
		setups[change] = sdk.Setup{Root: dir + "/root", PrivateDir: dir + "/private", Sandbox: sdk.Sandbox{
			Read: []string{dir + "/tools"}, Protect: []string{dir + "/root/policy"},
			Patterns: []sdk.Pattern{{List: sdk.ProtectList, Folder: dir + "/root", Glob: "**/*.yml"}},
		}, StandIns: sdk.StandIns{Dir: dir + "/copies", Paths: []string{dir + "/root/.git/config", dir + "/root/.git/hooks"}}}
	}
	time.Sleep(settleTime)
	for change, setup := range setups {
		source := newSource(setup)
		before := plan(source)
		run(setup.Root, change)
		after, fresh := plan(source), plan(newSource(setup))
		if reused := after == before; reused != (change == unrelated) || reused != before.Equal(fresh) {
			t.Errorf("%s: reused is %v", change, reused)
		}
		if !after.Equal(fresh) {
			t.Errorf("%s: got %+v, want %+v", change, after.Mounts, fresh.Mounts)
		}
	}
}

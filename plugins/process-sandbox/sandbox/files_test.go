//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/sdk"
)

func TestOnlyListedFilesShow(t *testing.T) {
	w := newWorld(t)
	w.outside(`cd ..; mkdir -m 700 tools-1 cache; ln -s tools-1 tools; echo s >secret; echo s >state/audit; (umask 77; echo t >tools/t)`)
	w.setup.Sandbox.Read = []string{w.home + "/tools", w.home + "/absent", w.home}
	w.setup.Sandbox.Write = []string{w.home + "/cache"}
	p := w.start()
	p.works(`cat ../tools/t; echo x >../cache/x; echo x >made; mkdir d; mv made d; ln d/made made`)
	p.guards(absent, `cat ../secret`, `cat ../state/audit`, `ls /var/lib`)
	p.guards(unwritable, `echo x >../tools/t`, `chmod 777 ../tools`, `touch ../new`)
	p.fails(unwritable, `touch /usr/x`, `touch /x`, `touch /dev/x`)
	w.outside(`test -O made -a -G made -a -O ../cache/x`)
}

func TestClosedFoldersInAShownOne(t *testing.T) {
	w := newWorld(t)
	w.outside(`cd ..; mkdir -m 755 open; cd open; umask 77; mkdir -p a/work b/secret tools; echo s >b/secret/s; echo t >tools/t`)
	open := w.home + "/open"
	w.setup.Sandbox.Read = []string{open, open + "/tools"}
	w.setup.Sandbox.Write = []string{open + "/a/work"}
	w.setup.Sandbox.Hide = append(w.setup.Sandbox.Hide, open+"/b/secret")
	p := w.start()
	p.works(`touch ../open/a/work/x; cat ../open/tools/t`)
	p.guards(absent, `cat ../open/b/secret/s`)
	p.guards(unwritable, `touch ../open/a/x`)
}

func TestHiddenUnderTheRoot(t *testing.T) {
	w := newWorld(t)
	w.outside(`mkdir -p a/state/shown home; echo s >a/state/audit; echo s >home/key; echo s >.env; echo t >a/state/shown/t`)
	root := w.setup.Root
	w.setup.PrivateDir = root + "/a/state/backend"
	w.setup.Sandbox.Hide = []string{root + "/a/state", root + "/home", root + "/.env", root + "/absent"}
	w.setup.Sandbox.Read = []string{root + "/a/state/shown"}
	p := w.start()
	p.works(`cat a/state/shown/t; touch ~/x /tmp/x a/x; mv a/x .`)
	p.guards(absent, `cat a/state/audit`, `cat home/key`)
	p.guards(denied, `cat .env`)
	p.guards(unwritable, `touch home/new`)
	p.guards(crossing, `ln .env e`)
	p.guards(busy, `mv .env f`, `mv home h`, `mv a b`)
}

func TestRootThatIsHiddenIsRefused(t *testing.T) {
	w := newWorld(t)
	w.start()
	w.setup.Root = w.home
	if p := w.describe(); !strings.Contains(p.Unavailable, "process.root") {
		t.Errorf("unavailable = %q", p.Unavailable)
	} else if _, _, err := p.try("true"); err == nil {
		t.Error("a program ran")
	}
}

func TestPrivateFoldersPersist(t *testing.T) {
	w := newWorld(t)
	w.start().works(`echo h >~/f; echo t >/tmp/f; mktemp; echo m >/dev/shm/f; chmod 0 /tmp ~`)
	equal(t, w.start().works(`cat ~/f /tmp/f; ls /dev/shm`), "h\nt\n")
	p := w.start()
	p.works(`echo m >/dev/shm/f`)
	equal(t, p.works(`ls /dev/shm`), "")
	w.outside(`test ! -e ~/f`)
}

func TestLinksMadeByProgramsShowNothing(t *testing.T) {
	w := newWorld(t)
	w.outside(`mkdir ../keys bin; echo s >../keys/k`)
	w.setup.Sandbox.Read = []string{w.setup.Root + "/bin"}
	w.setup.Sandbox.Write = []string{w.setup.Root + "/out"}
	p := w.start()
	p.works(`rmdir bin; ln -s ../keys bin; ln -s ../keys out`)
	p.guards(absent, `cat bin/k`, `cat out/k`, `cat ../keys/k`)
}

func TestProtectedPaths(t *testing.T) {
	w := newWorld(t)
	w.outside(`mkdir -p a/b real ../whole; echo p >a/b/policy; echo p >real/f; ln -s real/f link`)
	root := w.setup.Root
	w.setup.Sandbox.Write = []string{w.home + "/whole"}
	w.setup.Sandbox.Protect = []string{root + "/a/b/policy", root + "/link", w.home + "/whole"}
	p := w.start()
	p.works(`cat a/b/policy link; ls ../whole; touch a/b/x; ln a/b/x y; ln y real/z`)
	p.guards(unwritable, `echo x >a/b/policy`, `chmod 777 a/b/policy`, `echo x >link`, `touch ../whole/x`)
	p.guards(crossing, `ln a/b/policy hard`)
	p.guards(busy, `mv y a/b/policy`, `rm link`, `mv real r`, `mv a/b a/c`, `mv a z`)
}

func TestProtectedPathThatIsAbsent(t *testing.T) {
	w := newWorld(t)
	w.setup.Sandbox.Protect = []string{w.setup.Root + "/new/file"}
	p := w.start()
	j := w.start().background(`echo up; until test -e go; do sleep 0.01; done; rm go; ! echo x >new/file`)
	p.fails("is a directory", `mkdir -p new; echo x >new/file`)
	p.fails(busy, `rm -r new`, `mv new old`)
	w.outside(`touch go`)
	<-j.done
	equal(t, j.exit.Code, 0)
	eventually(t, "the placeholders are gone", func() bool { return w.outside(`ls -A`) == "" })
}

func TestReplacedFromOutside(t *testing.T) {
	w := newWorld(t)
	w.outside(`echo 1 >policy; echo s >.env`)
	w.setup.Sandbox.Protect = []string{w.setup.Root + "/policy"}
	w.setup.Sandbox.Hide = append(w.setup.Sandbox.Hide, w.setup.Root+"/.env")
	p := w.start()
	const replace = `for f in policy .env policy .env; do echo 2 >new; mv new $f; done`
	w.outside(replace)
	p.fails(unwritable, `echo x >policy`)
	p.fails(denied, `cat .env`)
	w.outside(`sleep 0.05; ln policy new; rm policy; mv new policy`)
	p.fails(unwritable, `echo x >policy`)

	j := p.background(`echo up; until test -e go; do sleep 0.01; done; while test -w policy -o -f .env; do sleep 0.01; done; cat policy`)
	w.outside(replace + `; touch go`)
	<-j.done
	equal(t, j.exit.Code, 0)

	w.outside(`r=$PWD; cd ..; mv "$r" old; mkdir "$r"; echo new >"$r/f"`)
	equal(t, p.works(`cat f`), "new\n")
}

const commit = `date +%N >f; git add f; git commit -qm message; test -z "$(git status --porcelain)"`

func TestOutsideWritesDuringAJobLeakNothing(t *testing.T) {
	w := newWorld(t)
	w.withStandIns()
	j := w.start().background(`echo up; exec sleep 60`)
	reaper, plugin := parent(j.pid), j.plugin(t)
	count := func(folder string, pid int) int {
		entries, err := os.ReadDir(fmt.Sprintf("/proc/%d/%s", pid, folder))
		if err != nil && (pid != reaper || os.Geteuid() == 0) { // Only root can look into a reaper.
			t.Fatal(err)
		}
		return len(entries)
	}
	mounts := func() int {
		text, err := os.ReadFile(fmt.Sprintf("/proc/%d/mountinfo", j.pid))
		must(t, err)
		return strings.Count(string(text), "\n")
	}
	held, descriptors := mounts(), count("fd", reaper)+count("fd", plugin)
	for i := range 60 {
		w.outside(fmt.Sprint(`git config a.b `, i))
		eventually(t, "the file is guarded again", func() bool { return mounts() == held })
	}
	// The plugin has one more descriptor, for file events.
	eventually(t, "no descriptor has leaked", func() bool { return count("fd", reaper)+count("fd", plugin) <= descriptors+1 })
	j.stop()
	<-j.done
	must(t, j.err)
	equal(t, j.exit.Signal, "SIGTERM")
}

// withStandIns makes a repository, and has copies stand in for its settings and hooks.
func (w *world) withStandIns() {
	w.outside(`git init -q; mkdir -m 700 ../copies; cp -r .git/config .git/hooks ../copies`)
	w.setup.StandIns = sdk.StandIns{Dir: w.home + "/copies", Paths: []string{w.setup.Root + "/.git/config", w.setup.Root + "/.git/hooks"}}
}

func TestStandInsTakeTheChanges(t *testing.T) {
	w := newWorld(t)
	w.withStandIns()
	p := w.start()
	p.works(`git config a.b c; git remote add up /nowhere; echo x >.git/hooks/x; test "$(git config a.b)" = c; ` + commit)
	w.outside(`! git config a.b; test ! -e .git/hooks/x; git config -f ../copies/config a.b; test -e ../copies/hooks/x`)
	p.guards(busy, `mv .git/config c && mv c .git/config`, `mv .git/hooks h && mv h .git/hooks`, `mv .git g && mv g .git`)

	// Without its copy, a file is read-only.
	w.outside(`rm -r ../copies/*`)
	p.guards(unwritable, `echo >>.git/config`, `touch .git/hooks/y`)
}

func TestStandInsHoldLateInACall(t *testing.T) {
	w := newWorld(t)
	w.withStandIns()
	j := w.start().background(`sleep 1; echo up; until test -e go; do sleep 0.01; done; until test -L .git/config; do sleep 0.01; done; git config a.b c; mv .git g`)
	w.outside(`cp -a .git new; rm -rf .git; mv new .git; touch go`)
	<-j.done
	equal(t, strings.Contains(strings.ToLower(j.rest()), busy), true)
	w.outside(`! git config a.b; git config -f ../copies/config a.b`)
}

func TestClosingTheGitFolderDoesNotLiftProtection(t *testing.T) {
	w := newWorld(t)
	w.withStandIns()
	p := w.start()
	p.works(`chmod 0 .git`)
	_, _, _ = p.try(`chmod 700 .git; touch .git/hooks/x`) // Only root can still plan a view.
	must(t, os.Chmod(w.setup.Root+"/.git", 0o700))
	w.outside(`test ! -e .git/hooks/x`)
	p.works(`touch .git/hooks/x`)
	w.outside(`test -e ../copies/hooks/x`)
}

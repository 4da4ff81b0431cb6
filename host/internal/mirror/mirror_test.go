//go:build unix

package mirror

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/toolhost/toolhost/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCopiesAreMadeOnceForEachChange(t *testing.T) {
	dir, source, fills := t.TempDir(), filepath.Join(t.TempDir(), "source"), 0
	fill := func(d *Draft) {
		fills++
		d.Watch(source)
		name, _ := os.ReadFile(source)
		d.Add(string(name), name, 0o644)
	}
	// The names turn a file into a folder and back.
	for i, name := range []string{"a", "a/b", "a", "c"} {
		must(t, os.WriteFile(source, []byte(name), 0o644))
		must(t, os.Chtimes(source, time.Time{}, time.Unix(int64(i), 0)))
		var hosts sync.WaitGroup
		for range 8 {
			hosts.Go(func() {
				m := New(dir, View{}, nil, fill)
				refreshErr := m.Refresh()
				content, err := os.ReadFile(m.Path(name))
				if refreshErr != nil || string(content) != name {
					t.Errorf("%s has %q: %v", name, content, errors.Join(refreshErr, err))
				}
			})
		}
		hosts.Wait()
		entries, _ := os.ReadDir(New(dir, View{}, nil, nil).Path(""))
		if fills != i+1 || len(entries) != 1 {
			t.Errorf("after %s: %d fills, and the mirror has %v", name, fills, entries)
		}
	}
}

func TestLocate(t *testing.T) {
	home, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	for link, target := range map[string]string{
		"project/out": "../private", "cache-1/out": "../private", "in": "tools/file", "loop": "loop",
	} {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(home, link)), 0o755))
		must(t, os.Symlink(target, filepath.Join(home, link)))
	}
	view := View{
		ReadOnly: []string{home + "/tools"}, Writable: []string{home + "/project"}, Hidden: []string{home},
		Patterns: []config.PathPattern{
			{List: config.WriteList, Folder: home, Glob: "cache-*"},
			{List: config.HideList, Folder: home + "/project", Glob: "**/.env*"},
		},
	}.Resolved()
	type answer struct{ shown, reachable, suspect bool }
	for path, want := range map[string]answer{
		"private":        {},
		"tools/file":     {shown: true, reachable: true},
		"in":             {shown: true},
		"project/file":   {shown: true, reachable: true, suspect: true},
		"cache-1/file":   {shown: true, reachable: true, suspect: true},
		"project/.env.a": {suspect: true},
		"project/out":    {suspect: true},
		"cache-1/out":    {suspect: true},
		"loop":           {suspect: true},
	} {
		place := view.Locate(filepath.Join(home, path))
		if got := (answer{place.Shown, place.Reachable, place.Suspect()}); got != want {
			t.Errorf("%s: %+v, want %+v", path, got, want)
		}
	}
}

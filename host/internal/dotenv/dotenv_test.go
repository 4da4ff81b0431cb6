package dotenv

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

func write(t testing.TB, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// plant writes a file with one new secret, and returns that.
func plant(t testing.TB, root, name string) string {
	t.Helper()
	value := madeUp()
	write(t, filepath.Join(root, name), "PORT=3000\nAPI_KEY="+value+"\n")
	return value
}

func knows(f *Finder, value string, hints ...string) bool {
	secrets, _ := f.Secrets(hints...)
	return slices.Contains(valuesOf(secrets), value)
}

func TestFollowsChanges(t *testing.T) {
	root := t.TempDir()
	f := New(root, t.TempDir())
	if secrets, version := f.Secrets(); len(secrets) != 0 || version != 0 {
		t.Fatalf("an empty project has %v, version %d", secrets, version)
	}
	var want []string
	for i, name := range []string{".env", ".env", "a/b/c/prod.env", "a/.envrc"} {
		want = append(want, plant(t, root, name))
		for _, ignored := range []string{".env.example", "node_modules/x/.env", ".git/.env", "py/lib/.env"} {
			write(t, filepath.Join(root, "py", "pyvenv.cfg"), "")
			plant(t, root, ignored)
		}
		for range 2 {
			if secrets, version := f.Secrets(); !slices.Equal(valuesOf(secrets), want) || version != i+1 {
				t.Fatalf("after %s: %v, version %d", name, secrets, version)
			}
		}
	}
	if err := os.RemoveAll(filepath.Join(root, "a")); err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if secrets, version := f.Secrets(root); len(secrets) != len(want) || version != len(want) {
				t.Errorf("after a removal: %v, version %d", secrets, version)
			}
		})
	}
	group.Wait()
}

func TestALargeTreeIsNotScannedEachTime(t *testing.T) {
	root, state := t.TempDir(), t.TempDir()
	for i := range 600 {
		write(t, filepath.Join(root, "src", fmt.Sprint(i), "a.go"), "")
	}
	deep := plant(t, root, "src/7/.env")
	if !knows(New(root, state), deep) {
		t.Fatal("the first scan missed a file")
	}
	path := indexPath(root, state)
	stored := loadIndex(path)
	if data, _ := os.ReadFile(path); len(stored.Files) != 1 || strings.Contains(string(data), deep) {
		t.Fatalf("the index is %s", data)
	}
	stored.Cost = time.Hour
	stored.save(path)

	unnamed, top := plant(t, root, "src/8/.env"), plant(t, root, ".env")
	f := New(root, state)
	if !knows(f, deep) || !knows(f, top) || knows(f, unnamed) {
		t.Error("a new process did not go by the index and the root")
	}
	outside := t.TempDir()
	for name, hint := range map[string]string{"src/1/.env": "src/1/.env", "src/2/.env": "src/2", "src/3/.env": "src/3/x/y.go"} {
		value := plant(t, root, name)
		if !knows(f, value, filepath.Join(root, hint)) || !knows(New(root, state), value) {
			t.Errorf("the hint %s did not lead to %s for good", hint, name)
		}
	}
	if !knows(f, plant(t, outside, ".env"), outside) {
		t.Error("a hint outside the root was ignored")
	}

	stored.Scanned = stored.Scanned.Add(-time.Minute)
	stored.save(path)
	if !knows(New(root, state), unnamed) {
		t.Error("an old index was trusted")
	}
	write(t, path, `{"version": 1, "rec`)
	if !knows(New(root, state), unnamed) {
		t.Error("a torn index was trusted")
	}
}

func TestAFloodIsBounded(t *testing.T) {
	root := t.TempDir()
	f := New(root, "")
	early := plant(t, root, "deep/down/in/the/tree/.env")
	f.Secrets()
	var flood strings.Builder
	for i := range 2 * maxFiles {
		flood.Reset()
		for range 20 {
			fmt.Fprintf(&flood, "A_TOKEN=%s\n", madeUp())
		}
		write(t, filepath.Join(root, fmt.Sprint(i%10), fmt.Sprint(i, ".env")), flood.String())
	}
	huge := plant(t, root, ".env.huge")
	if err := os.Truncate(filepath.Join(root, ".env.huge"), 64<<20); err != nil {
		t.Fatal(err)
	}
	secrets, _ := f.Secrets()
	if len(secrets) > 2*maxSecrets || !knows(f, early) || !knows(f, huge) || !knows(f, plant(t, root, ".env")) {
		t.Errorf("%d secrets, or a real one was pushed out", len(secrets))
	}
}

func BenchmarkUnchanged(b *testing.B) {
	for _, folders := range []int{10, 2000} {
		root, state := b.TempDir(), b.TempDir()
		for i := range folders {
			write(b, filepath.Join(root, "src", fmt.Sprint(i), "a.go"), "")
		}
		plant(b, root, ".env")
		plant(b, root, "src/1/.env")
		f := New(root, state)
		b.Run(fmt.Sprint(folders, " folders, warm"), func(b *testing.B) {
			for b.Loop() {
				f.Secrets(root)
			}
		})
		b.Run(fmt.Sprint(folders, " folders, new process"), func(b *testing.B) {
			for b.Loop() {
				New(root, state).Secrets(root)
			}
		})
	}
}

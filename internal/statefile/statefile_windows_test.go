package statefile

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestWriteWaitsForAReader(t *testing.T) {
	path := filepath.Join(os.TempDir(), rand.Text())
	defer os.Remove(path)
	if err := Write(path, 1, "old"); err != nil {
		t.Fatal(err)
	}
	reader, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	if os.Remove(path) == nil {
		t.Fatal("an open file could be removed, so this test shows nothing")
	}
	time.AfterFunc(200*time.Millisecond, func() { _ = reader.Close() })
	if err := Write(path, 1, "new"); err != nil {
		t.Fatal(err)
	}
	if got, err := Read[string](path, 1); got != "new" {
		t.Fatal(got, err)
	}
}

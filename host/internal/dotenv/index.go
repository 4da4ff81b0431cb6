package dotenv

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/toolhost/toolhost/internal/statefile"
)

const (
	indexVersion = 1
	// restFactor is how many times as long as a scan took its result is trusted.
	restFactor = 100
)

// An index is the outcome of a scan. It holds paths, never values, and spares
// the next process a scan of its own.
type index struct {
	Files   []string      `json:"files"`
	Scanned time.Time     `json:"scanned"`
	Cost    time.Duration `json:"cost_ns"`
}

func (x index) due() bool {
	age := time.Since(x.Scanned)
	return age < 0 || age >= min(restFactor*x.Cost, time.Minute)
}

// indexPath is empty without a state folder.
func indexPath(root, stateDir string) string {
	if stateDir == "" {
		return ""
	}
	sum := sha256.Sum256([]byte(root))
	return filepath.Join(stateDir, "dotenv", fmt.Sprintf("%x.json", sum[:8]))
}

// loadIndex returns an index that is due if there is no good one.
func loadIndex(path string) index {
	stored, err := statefile.Read[index](path, indexVersion)
	if err != nil {
		return index{}
	}
	return stored
}

// save writes in place and reports nothing: a torn or missing index costs only a scan.
func (x index) save(path string) {
	data, err := json.Marshal(statefile.Versioned[index]{Version: indexVersion, Record: x})
	if err != nil || path == "" {
		return
	}
	file, err := statefile.Create(path, os.O_TRUNC)
	if err != nil {
		return
	}
	_, _ = file.Write(data)
	_ = file.Close()
}

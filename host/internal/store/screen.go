package store

import (
	"os"
	"path/filepath"

	"github.com/toolhost/toolhost/internal/statefile"
)

func (s Store) screenPath(id string) string { return filepath.Join(s.outputDir(id), "screen") }

// SaveScreen stores what a job's terminal shows, which must be sanitized text.
func (s Store) SaveScreen(id, text string) error {
	return statefile.Replace(s.screenPath(id), []byte(text))
}

// Screen returns that text. It is empty before the job has drawn anything, and once its output is gone.
func (s Store) Screen(id string) string {
	text, _ := os.ReadFile(s.screenPath(id))
	return string(text)
}

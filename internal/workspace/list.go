package workspace

import (
	"errors"
	"io"
	"os"
)

// List returns the names in a folder, and false if there are more than limit. A folder
// that cannot be opened has none, as it has for a shell's glob.
func (w *Workspace) List(dir string, limit int) (names []string, ok bool) {
	return w.disk.List(dir, limit)
}

func (localDisk) List(dir string, limit int) (names []string, ok bool) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, errors.Is(err, os.ErrPermission) || errors.Is(err, os.ErrNotExist)
	}
	defer folder.Close()
	names, err = folder.Readdirnames(max(limit, 0) + 1)
	return names, (err == nil || errors.Is(err, io.EOF)) && len(names) <= limit
}

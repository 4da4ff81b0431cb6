package tree

import (
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sys/windows"
)

const nonBlocking = 0

// identity has only the modification time to go by.
func identity(info fs.FileInfo) (inode uint64, changed int64, names uint64) {
	return 0, info.ModTime().UnixNano(), 1
}

// exhausted reports whether an error is the machine's, and not one file's.
func exhausted(err error) bool {
	return errors.Is(err, windows.ERROR_TOO_MANY_OPEN_FILES) || errors.Is(err, windows.ERROR_NOT_ENOUGH_MEMORY)
}

func readFolder(dir *os.Root) ([]fs.DirEntry, error) { return fs.ReadDir(dir.FS(), ".") }

func inheritOwner(*os.Root, string) {}

func (s *Scan) narrow() *Dirty { return s.Dirty }

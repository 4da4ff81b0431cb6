package workspace

import (
	"iter"
	"os"
)

// Disk is the file system that a workspace lies on. It may be another machine's, so
// a method of Workspace must look at files in no other way.
type Disk interface {
	// Resolve is the function Resolve on this disk.
	Resolve(dir, path string) (string, error)
	// List, IsDir and Exists are those of Workspace.
	List(dir string, limit int) (names []string, ok bool)
	IsDir(path string) bool
	Exists(path string) bool
	// Reach says why path leads to no file, or returns nil.
	Reach(path string) error
	// SameFile reports whether two paths lead to one file.
	SameFile(a, b string) bool
	// FindProgram returns the path of the first program with a bare name in dirs.
	FindProgram(dirs []string, name string) (file string, ok bool)
	// Expect names the paths of the next questions, for a disk that is best asked many at once.
	Expect(paths iter.Seq[string])
}

// localDisk is this machine's.
type localDisk struct{}

func (localDisk) Resolve(dir, path string) (string, error) { return Resolve(dir, path) }

func (localDisk) Expect(iter.Seq[string]) {}

func (localDisk) IsDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func (localDisk) Exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func (localDisk) Reach(path string) error {
	_, err := os.Stat(path)
	return err
}

func (localDisk) SameFile(a, b string) bool {
	second, err := os.Stat(b)
	if err != nil {
		return false
	}
	first, _ := os.Stat(a)
	return os.SameFile(first, second)
}

func (localDisk) FindProgram(dirs []string, name string) (string, bool) {
	for _, dir := range dirs {
		if file, ok := programIn(dir, name); ok {
			return file, true
		}
	}
	return "", false
}

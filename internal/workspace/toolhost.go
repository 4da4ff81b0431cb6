package workspace

import (
	"os"
	"path/filepath"
)

// IsToolhost reports whether file is binary, or leads to a file named toolhost.
// A program that could run it could approve its own calls.
func IsToolhost(file, binary string) bool {
	target, _ := Resolve(filepath.Dir(file), filepath.Base(file))
	info, err := os.Stat(file)
	own, ownErr := os.Stat(binary)
	return CommandName(target) == "toolhost" || (err == nil && ownErr == nil && os.SameFile(info, own))
}

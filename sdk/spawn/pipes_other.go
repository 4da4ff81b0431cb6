//go:build !linux

package spawn

import "os"

// Widen does nothing: only Linux lets a pipe's size be set.
func Widen(*os.File) {}

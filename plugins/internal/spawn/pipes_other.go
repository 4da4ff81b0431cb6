//go:build unix && !linux

package spawn

import "os"

// grow does nothing: only Linux lets a pipe's size be set.
func grow(*os.File) {}

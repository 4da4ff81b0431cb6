//go:build !linux

package tree

import "time"

// MadeBefore cannot tell on this system.
func (Disk) MadeBefore(string, time.Time) bool { return false }

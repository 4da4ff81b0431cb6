//go:build !linux

package probe

import "os"

type host struct{}

func describeHost() host { return host{} }

func tryProcess(_ task, r *report) error {
	untried := []string{"the probe can only try this on Linux"}
	r.Resource, r.Syscall, r.Identity, r.DaemonEscape = untried, untried, untried, untried
	return nil
}

func killDaemons(string) bool { return false }

func mayWrite(path string) bool {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	return err == nil && file.Close() == nil
}

func openFolder(path string) (*os.File, error) { return os.Open(path) }

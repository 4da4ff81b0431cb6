// Package userdir locates the folder in which toolhost keeps a user's state: the
// policies' default state folders, trust records and the list of running jobs.
package userdir

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// Path returns the folder, which may not exist yet.
func Path() (string, error) {
	base, err := stateHome()
	return filepath.Join(base, "toolhost"), err
}

// Trust returns the folder of the trust records. Its dot sets it apart from any
// state folder.
func Trust() (string, error) {
	dir, err := Path()
	return filepath.Join(dir, ".trust"), err
}

// Jobs returns the folder that lists the running jobs of all policies.
func Jobs() (string, error) {
	dir, err := Path()
	return filepath.Join(dir, ".jobs"), err
}

func stateHome() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "windows":
		return os.UserCacheDir() // %LocalAppData%
	case "darwin":
		return os.UserConfigDir() // ~/Library/Application Support
	}
	home, err := os.UserHomeDir()
	if err == nil && !filepath.IsAbs(home) {
		// A relative home would put the records in whatever folder toolhost is run from.
		return "", errRelativeHome
	}
	return filepath.Join(home, ".local", "state"), err
}

var errRelativeHome = errors.New("$HOME is not an absolute path")

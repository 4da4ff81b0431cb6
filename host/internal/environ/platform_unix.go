//go:build unix

package environ

import (
	"os"
	"os/user"
	"path/filepath"
	"runtime"
)

// FoldKey returns a variable's name as this platform compares it.
func FoldKey(key string) string { return key }

func setPlatformBase(base variables) {
	if homes := UserHomes(); len(homes) > 0 {
		base.set("HOME", homes[0])
	}
	temp := os.TempDir()
	if info, err := os.Stat(temp); err != nil || !info.IsDir() || !filepath.IsAbs(temp) {
		temp = "/tmp"
	}
	base.set("TMPDIR", temp)
	base.set("LANG", "C.UTF-8")
	if runtime.GOOS == "darwin" {
		base.set("LANG", "en_US.UTF-8")
	}
}

// UserHomes returns $HOME and the account's home, as far as they are known.
func UserHomes() (homes []string) {
	if home := os.Getenv("HOME"); filepath.IsAbs(home) {
		homes = append(homes, home)
	}
	if account, err := user.Current(); err == nil && filepath.IsAbs(account.HomeDir) {
		homes = append(homes, account.HomeDir)
	}
	return homes
}

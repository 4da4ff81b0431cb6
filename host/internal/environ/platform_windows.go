package environ

import (
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/toolhost/toolhost/internal/wincmd"
)

// systemKeys say where things are on this machine. Without them programs fail
// to find their settings, their caches or the network.
var systemKeys = []string{
	"SystemDrive", "OS", "PROCESSOR_ARCHITECTURE", "NUMBER_OF_PROCESSORS", "COMPUTERNAME", "USERNAME", "USERDOMAIN",
	"USERPROFILE", "HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA", "ProgramData", "ALLUSERSPROFILE", "PUBLIC",
	"ProgramFiles", "ProgramFiles(x86)", "ProgramW6432", "CommonProgramFiles", "CommonProgramFiles(x86)", "CommonProgramW6432",
}

// FoldKey returns a variable's name as this platform compares it.
func FoldKey(key string) string { return strings.ToUpper(key) }

func setPlatformBase(base variables) {
	for _, key := range systemKeys {
		if value := os.Getenv(key); value != "" {
			base.set(key, value)
		}
	}
	if homes := UserHomes(); len(homes) > 0 {
		base.set("HOME", homes[0])
	}
	root, _ := windows.GetSystemWindowsDirectory()
	temp := os.TempDir()
	if info, err := os.Stat(temp); err != nil || !info.IsDir() {
		temp = filepath.Join(root, "Temp")
	}
	for key, value := range map[string]string{
		"SystemRoot": root, "windir": root, "ComSpec": CmdExe(), "TEMP": temp, "TMP": temp, "TMPDIR": temp,
		"PATHEXT": strings.ToUpper(strings.Join(wincmd.Extensions, ";")), "LANG": "C.UTF-8", "PYTHONUTF8": "1",
		// Otherwise cmd.exe and CreateProcess look in the current folder before PATH.
		"NoDefaultCurrentDirectoryInExePath": "1",
	} {
		base.set(key, value)
	}
}

// UserHomes returns %HOME%, which ports of Unix programs prefer, and the profile folder.
func UserHomes() (homes []string) {
	for _, key := range []string{"HOME", "USERPROFILE"} {
		if home := os.Getenv(key); filepath.IsAbs(home) {
			homes = append(homes, home)
		}
	}
	return homes
}

// CmdExe returns the path of the system's cmd.exe.
func CmdExe() string {
	system, _ := windows.GetSystemDirectory()
	return filepath.Join(system, "cmd.exe")
}

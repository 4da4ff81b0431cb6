package host

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/toolhost/toolhost/internal/wincmd"
	"github.com/toolhost/toolhost/redaction/evidence"
	"github.com/toolhost/toolhost/sdk"
)

// systemKeys say where things are on this machine. Without them programs fail
// to find their settings, their caches or the network.
var systemKeys = []string{
	"SystemDrive", "OS", "PROCESSOR_ARCHITECTURE", "NUMBER_OF_PROCESSORS", "COMPUTERNAME", "USERNAME", "USERDOMAIN",
	"USERPROFILE", "HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA", "ProgramData", "ALLUSERSPROFILE", "PUBLIC",
	"ProgramFiles", "ProgramFiles(x86)", "ProgramW6432", "CommonProgramFiles", "CommonProgramFiles(x86)", "CommonProgramW6432",
}

func foldKey(key string) string { return strings.ToUpper(key) }

func setPlatformBase(base variables) {
	for _, key := range systemKeys {
		if value := os.Getenv(key); value != "" {
			base.set(key, value)
		}
	}
	if homes := userHomes(); len(homes) > 0 {
		base.set("HOME", homes[0])
	}
	root, _ := windows.GetSystemWindowsDirectory()
	temp := os.TempDir()
	if info, err := os.Stat(temp); err != nil || !info.IsDir() {
		temp = filepath.Join(root, "Temp")
	}
	for key, value := range map[string]string{
		"SystemRoot": root, "windir": root, "ComSpec": cmdExe(), "TEMP": temp, "TMP": temp, "TMPDIR": temp,
		"PATHEXT": strings.ToUpper(strings.Join(wincmd.Extensions, ";")), "LANG": "C.UTF-8", "PYTHONUTF8": "1",
		// Otherwise cmd.exe and CreateProcess look in the current folder before PATH.
		"NoDefaultCurrentDirectoryInExePath": "1",
	} {
		base.set(key, value)
	}
}

// userHomes returns %HOME%, which ports of Unix programs prefer, and the profile folder.
func userHomes() (homes []string) {
	for _, key := range []string{"HOME", "USERPROFILE"} {
		if home := os.Getenv(key); filepath.IsAbs(home) {
			homes = append(homes, home)
		}
	}
	return homes
}

func cmdExe() string {
	system, _ := windows.GetSystemDirectory()
	return filepath.Join(system, "cmd.exe")
}

// checkPlatform refuses a spec that Windows cannot be given unchanged.
func checkPlatform(spec sdk.Spec) *refusal {
	switch _, err := wincmd.Build(spec, cmdExe()); {
	case errors.Is(err, wincmd.ErrTooLong):
		return &refusal{evidence.CodeLimitExceeded, "platform", err.Error()}
	case err != nil:
		return &refusal{evidence.CodeInvalidRequest, "platform", err.Error()}
	}
	return nil
}

package host

import (
	"os"
	"strings"
)

func foldKey(key string) string { return strings.ToUpper(key) }

func setPlatformBase(base variables) { base.set("SystemRoot", os.Getenv("SystemRoot")) }

func userHomes() []string { return []string{os.Getenv("USERPROFILE")} }

//go:build unix

package main

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/toolhost/toolhost/sdk/sdktest"
)

func TestConformance(t *testing.T) {
	plugin := filepath.Join(t.TempDir(), "plugin")
	if output, err := exec.Command("go", "build", "-o", plugin).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	sdktest.Run(t, sdktest.Options{Path: plugin})
}

package plugins_test

import (
	"testing"

	"github.com/toolhost/toolhost/internal/reexec"
	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/sdk/sdktest"
)

// This needs only toolhost.exe, so it also runs where there is no Go to build with.
func TestBuiltInConformance(t *testing.T) {
	for _, role := range []reexec.Role{reexec.Local, reexec.Shell} {
		t.Run(string(role), func(t *testing.T) {
			t.Parallel()
			sdktest.Run(t, sdktest.Options{Path: testbin.Path(t, "cmd/toolhost"), Args: []string{role.Argument()}})
		})
	}
}

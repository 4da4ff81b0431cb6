//go:build unix

package plugins_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/toolhost/toolhost/internal/testbin"
	"github.com/toolhost/toolhost/sdk/sdktest"
)

// The suite is never told where the node's root is, but by the node.
func TestRemoteConformance(t *testing.T) {
	t.Parallel()
	dir, err := os.MkdirTemp("", "node")
	must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	root := filepath.Join(dir, "root")
	must(t, os.Mkdir(root, 0o755))
	sdktest.Run(t, sdktest.Options{
		Path: testbin.Path(t, "plugins/process-remote"),
		Args: []string{testbin.Path(t, "cmd/toolhost"), "node", "--root", root},
		Env:  []string{"XDG_STATE_HOME=" + filepath.Join(dir, "state")},
	})
}

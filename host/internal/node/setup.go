package node

import (
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/internal/userdir"
	"github.com/toolhost/toolhost/sdk"
)

// newSetup adds to the policy's sandbox what every sandbox must show, protect and hide.
func newSetup(policy *config.Policy, name string, options Options) sdk.Setup {
	box := policy.Sandbox
	protect := slices.Concat(box.Protect, options.binaries(), policy.Files())
	for _, label := range slices.Sorted(maps.Keys(policy.Backends)) {
		protect = append(protect, policy.Backends[label].Path)
	}
	for _, label := range slices.Sorted(maps.Keys(policy.Nodes)) {
		protect = append(protect, policy.Nodes[label].Program())
	}
	box.Read = given(box.Read, policy.Process.SearchPaths, []string{options.Binary, environ.MirrorFolder(policy)})
	box.Protect = given(protect)
	box.Hide = given(box.Hide, environ.HiddenHomes(), []string{policy.StateDir}, userFolders())
	return sdk.Setup{
		Config: policy.Backends[name].Config, Root: policy.Process.Root, Sandbox: sdk.Sandbox(box),
		PrivateDir: filepath.Join(policy.StateDir, "backends", url.PathEscape(name)),
	}
}

// given joins lists of paths, and leaves out those that are not set.
func given(lists ...[]string) []string {
	paths := slices.DeleteFunc(slices.Concat(lists...), func(path string) bool { return path == "" })
	return slices.Compact(paths)
}

// userFolders returns where the user's trust records and other policies' state lie.
func userFolders() []string {
	dir, err := userdir.Path()
	if err != nil {
		return nil
	}
	records, _ := userdir.Trust()
	return []string{dir, records}
}

// makeUserFolders creates those folders, since a sandbox can only hide what
// exists. Where the user cannot create them, no program of theirs can either.
func makeUserFolders() {
	for _, dir := range userFolders() {
		_ = os.MkdirAll(dir, 0o700)
	}
}

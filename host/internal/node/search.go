package node

// This file has the PATH of the programs that the host itself starts, outside any sandbox.

import (
	"slices"
	"sync"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/internal/toolchain"
)

// SafePath returns the user's PATH, less the folders that programs can write to. It may
// have a version manager's shims, so it is for programs that start away from the project.
func SafePath(policy *config.Policy) string { return environ.SearchPath(safeFolders(policy)) }

func safeFolders(policy *config.Policy) []string {
	return slices.DeleteFunc(config.HostPath(policy.Process.Root), func(folder string) bool {
		return underAny(allResolved(slices.Clone(policy.Sandbox.Write)), resolved(folder)) || policy.Sandbox.PatternsCover(config.WriteList, folder)
	})
}

// pathInProject makes of folders the PATH of a program that starts in the project. There
// a shim would run whatever a file such as .tool-versions names.
func pathInProject(policy *config.Policy, folders []string) string {
	machine := policy.Machine()
	machine.Toolchains = slices.Concat(machine.Toolchains, usualManagers())
	return environ.SearchPath(toolchain.NewChooser(machine).WithoutShims(folders))
}

// usualManagers has the packs' version managers, whose shims are there whichever packs a policy uses.
var usualManagers = sync.OnceValue(func() []toolchain.Toolchain { return config.PackToolchains("installs", "python") })

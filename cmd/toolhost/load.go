package main

// This file has the ways in which commands come by a policy.

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/internal/workspace"
)

// load loads the policy to obey.
func (c *cli) load() (err error) {
	if c.policy != nil {
		return nil
	}
	c.policy, err = config.FindFrom(c.dir, c.config)
	if err == nil && config.Named(c.config) == "" && c.policy.Superseded() {
		c.note("%s is an older version than the one you trusted last; `toolhost trust` shows the difference and ends this notice", c.policy.File)
	}
	if err == nil {
		return nil
	}
	// A program may have spoilt the file, and its host been killed before it could
	// take that back. Opening a host finishes such work.
	last, locateErr := config.Locate(c.dir, c.config)
	if locateErr != nil || last.Root == "" {
		return err
	}
	if h, openErr := host.Open(caretaker(last.Root, last.StateDir), host.Options{}); openErr == nil {
		h.Close()
	}
	c.policy, err = config.FindFrom(c.dir, c.config)
	return err
}

// loadForMasking is load for the commands that only filter text. They work without
// a policy, and take from an untrusted one only what it would have masked.
func (c *cli) loadForMasking() error {
	policy, obeyed, err := c.inspect()
	if errors.Is(err, config.ErrNoPolicy) {
		return nil
	}
	if err != nil || obeyed {
		return err
	}
	c.policy = config.New(policy.Process.Root)
	c.policy.StateDir, c.policy.Environment, c.policy.Patterns = "", policy.Environment, policy.Patterns
	c.note("%s is not trusted, so only its secrets and patterns are used", policy.File)
	return nil
}

// inspect returns the policy whether or not it may be obeyed. If it may not, it
// does not become c.policy, and so nothing that it names is started or written.
func (c *cli) inspect() (policy *config.Policy, obeyed bool, err error) {
	err = c.load()
	if untrusted, ok := errors.AsType[*config.UntrustedError](err); ok {
		return untrusted.Policy, false, nil
	}
	return c.policy, err == nil, err
}

// loadForUpkeep is load for the commands that only read the state folder or stop
// jobs. If the policy cannot be obeyed, they get one that allows nothing, with the
// state folder of the version that was obeyed last.
func (c *cli) loadForUpkeep() error {
	loadErr := c.load()
	if loadErr == nil {
		return nil
	}
	last, err := config.Locate(c.dir, c.config)
	if err != nil {
		return loadErr
	}
	c.note("the nearest policy cannot be obeyed as it stands (`toolhost check` says why), so this looks in %s, the state folder of %s", last.StateDir, last.File)
	c.useStateDir(cmp.Or(last.Root, filepath.Dir(last.File)), last.StateDir)
	return nil
}

// useProjectOf changes to the project that has an approval, unless a policy is named.
func (c *cli) useProjectOf(id string) {
	if config.Named(c.config) != "" {
		return
	}
	for _, project := range host.Projects() {
		if slices.Contains(project.Approvals, id) {
			c.useProject(project.Location)
			return
		}
	}
}

// useProject takes a project's policy if that is trusted, and otherwise a caretaker.
func (c *cli) useProject(l config.Location) {
	policy, err := config.FindFrom(filepath.Dir(l.File), "")
	if err != nil || policy.File != l.File || policy.StateDir != l.StateDir {
		policy = caretaker(l.Root, l.StateDir)
	}
	c.policy, c.profile = policy, ""
}

// useStateDir replaces the policy with a caretaker.
func (c *cli) useStateDir(root, stateDir string) { c.policy, c.profile = caretaker(root, stateDir), "" }

// caretaker returns a policy for a state folder that allows nothing and deletes nothing.
func caretaker(root, stateDir string) *config.Policy {
	if !isFolder(root) {
		root = stateDir // A policy needs some root.
	}
	policy := config.New(root)
	policy.StateDir, policy.Limits.RetentionBytes = stateDir, 1<<50
	return policy
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// startFolder returns the folder that the user is in, if the policy was found above
// it and it lies under the root. Otherwise it returns "", for the policy's default.
func (c *cli) startFolder(policy *config.Policy) string {
	if config.Named(c.config) != "" {
		return ""
	}
	dir, err := filepath.Abs(c.dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil || dir == filepath.Dir(policy.File) || !workspace.Under(policy.Process.Root, dir) {
		return ""
	}
	return dir
}

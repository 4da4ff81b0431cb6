package starter

// This file writes the policies that have to do with nodes.

import (
	"fmt"
	"os"
	"strings"
)

// ForNode returns the policy by which `toolhost node` sets up its sandbox.
func ForNode(root, stateDir string, read, write []string) string {
	return fmt.Sprintf(`# Written by "toolhost node" at each start. Name it with --config to answer held changes.
state_dir = %s
process {
  root                 = %s
  search_paths         = host_path
  backend              = "linux_sandbox"
  required_confinement = "hardened"
}
sandbox {
  read  = [%s]
  write = [%s]
}
changes { record = false }
use "toolchains" {}
`, quote(stateDir), quote(root), quoteAll(read), quoteAll(write))
}

func quoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return strings.Join(quoted, ", ")
}

// Container says how a starter policy runs its calls in a container.
type Container struct {
	// Engine is "docker" or "podman".
	Engine, Image string
	// Toolhost is a Linux build to mount. If it is empty, the image must have its own.
	Toolhost string
}

// command returns the lines of the node's command. root starts at the policy's folder.
func (c Container) command(root string) (lines []string) {
	add := func(words ...string) { lines = append(lines, quoteAll(words)) }
	// The engine's log would keep the output, before it is masked.
	add(c.Engine, "run", "--rm", "--interactive", "--log-driver", "none")
	add("--network", "none", "--cap-drop", "all", "--security-opt", "no-new-privileges")
	// Without root's rights, podman maps the container's root to the user.
	user := fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid())
	if c.Engine == "podman" {
		user = "0:0"
	}
	add("--user", user, "--env", "HOME=/tmp", "--security-opt", "label=disable")
	mount := strings.TrimPrefix(quote(strings.TrimSuffix("/"+root, "/.")+":/project"), `"`)
	lines = append(lines, `"--volume", "${config_dir}`+mount)
	program := "toolhost"
	if c.Toolhost != "" {
		program = "/.toolhost/toolhost"
		add("--volume", c.Toolhost+":"+program+":ro")
	}
	add("--entrypoint", program, c.Image, "node", "--root", "/project")
	return lines
}

// Package packs holds the built-in packs: pieces of policy that `use "NAME" {}` takes in.
package packs

import (
	"embed"
	"strings"
)

//go:embed *.hcl
var files embed.FS

// Names returns the names of the packs, sorted.
func Names() (names []string) {
	entries, _ := files.ReadDir(".")
	for _, entry := range entries {
		names = append(names, strings.TrimSuffix(entry.Name(), ".hcl"))
	}
	return names
}

// Text returns a pack's HCL.
func Text(name string) (string, bool) {
	text, err := files.ReadFile(name + ".hcl")
	// A checkout on Windows may have changed the line ends.
	return strings.ReplaceAll(string(text), "\r\n", "\n"), err == nil
}

// Summary returns what a pack is for, which its first line says.
func Summary(name string) string {
	text, _ := Text(name)
	first, _, _ := strings.Cut(text, "\n")
	return strings.TrimPrefix(first, "# ")
}

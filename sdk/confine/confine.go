// Package confine has the settings of a sandbox, which a policy and a backend share.
// Use them by their names in package config or package sdk.
package confine

import "time"

// Sandbox says what a confining backend shows and allows, beside the writable
// root. Paths need not exist, and a backend gets them absolute. A zero ceiling
// is the backend's default.
type Sandbox struct {
	Read    []string
	Write   []string
	Protect []string
	// Hide lists paths whose content is not shown, except for the root and the
	// Read and Write paths that lie strictly below them.
	Hide []string
	// Patterns add to the four lists. They need the capability sdk.PathPatterns.
	Patterns    []Pattern `json:",omitempty"`
	HostNetwork bool

	Processes   int
	MemoryBytes int64
	CPUTime     time.Duration
	FileBytes   int64
	OpenFiles   int
}

// PathList names one of a Sandbox's lists of paths.
type PathList string

// The lists.
const (
	ReadList    PathList = "read"
	WriteList   PathList = "write"
	ProtectList PathList = "protect"
	HideList    PathList = "hide"
)

// Pattern adds to a list the paths that it matches when a call starts. Of a
// list's patterns, the last to match a path decides.
type Pattern struct {
	List PathList
	// Folder is a plain, absolute path. Glob starts there, as in "**/*.yml", and
	// matches only folders if it ends in a slash.
	Folder, Glob string
	// Except says that its matches are not in the list.
	Except bool
}

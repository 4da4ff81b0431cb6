// Package config turns an HCL file into a validated Policy.
//
// Call Find or Load for a file, or New to build a policy in code, then hand
// the policy to host.Open.
package config

import (
	"time"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/toolchain"
)

// The built-in backends that process.backend can name.
const (
	LocalSpawn   = "local_spawn"
	LinuxSandbox = "linux_sandbox"
)

// DefaultProfile is the profile that every policy has, if only an empty one.
const DefaultProfile = "default"

// Policy is an operator's whole policy. Once validated, every path in it is
// absolute, and Root and DefaultWorkdir are free of links.
type Policy struct {
	// File is where the policy was loaded from; empty for one built in code.
	File string
	// Included are the other files that it was read from, and Packs the built-in packs that it uses.
	Included, Packs []string `json:",omitempty"`
	// Unconfined says that the file asks for the sandbox, and the user has chosen to do without.
	Unconfined bool `json:",omitempty"`
	StateDir   string
	// SharedState turns off the process tools, for a host without a private disk.
	SharedState bool

	Process Process
	// HardeningProfile describes the embedding runtime's own tool runner. It
	// is only reported.
	HardeningProfile governance.Confinement
	Environment      Environment
	Limits           Limits
	Executables      []governance.Executable
	Shell            governance.Shell
	Tools            governance.Tools
	Profiles         map[string]governance.Profile
	Approval         Approval
	// Patterns are more secrets to mask: regular expressions by name.
	Patterns map[string]string
	Sandbox  Sandbox
	Network  Network `json:",omitzero"`
	// Offline refuses all hosts and ports, as sandbox.network = "none" does where it
	// is written out. It only refuses, so it is no part of the Digest.
	Offline bool    `json:"-"`
	Guards  Guards  `json:",omitzero"`
	Changes Changes `json:",omitzero"`
	// Collector is the audit block's.
	Collector Collector `json:",omitzero"`
	Backends  map[string]Backend
	// Nodes are the other places where calls can run.
	Nodes map[string]Node `json:",omitempty"`
	// Toolchains find what programs need on the machine, and Guidance tells a model of them.
	Toolchains []Toolchain `json:",omitempty"`
	Guidance   []Guidance  `json:",omitempty"`
	// Ceiling is set by InForce, if the machine has one.
	Ceiling *Ceiling `json:",omitempty"`

	// source is the text that the policy was loaded from, if this process loaded it.
	source *source
	loaded fingerprint
	// checked is the Digest at which the policy last passed validation.
	checked string
	// inForce is the Digest that InForce left it with.
	inForce string
	// found is what InForce has added to the sandbox and the environment.
	found toolchain.Found
}

// Process says where and how programs run.
type Process struct {
	Root                string
	DefaultWorkdir      string
	SearchPaths         []string
	Backend             string
	RequiredConfinement governance.Confinement
	UseProcessTree      bool
	// Node, if set, runs the calls that name none. Nothing runs on this machine then.
	Node string `json:",omitempty"`
}

// Environment says which variables a program gets.
type Environment struct {
	Base      map[string]string
	Inherit   bool
	Overrides []string
	Secrets   []string
}

// Limits bounds each call, and what the host keeps.
type Limits struct {
	Timeout           time.Duration
	StdinBytes        int
	StdoutBytes       int
	StderrBytes       int
	ArgumentCount     int
	ArgumentBytes     int
	EnvironmentCount  int
	EnvironmentBytes  int
	ModelOutputBytes  int
	StoredOutputBytes int64
	RetentionBytes    int64
	Concurrency       int
	JobTimeout        time.Duration
	JobCount          int
}

// Approval says when untrusted calls ask, and how long a question stays open.
type Approval struct {
	UntrustedRequiresApproval bool
	Timeout                   time.Duration
}

// Backend is someone else's plugin.
type Backend struct {
	Path   string
	Args   []string
	SHA256 string
	Config map[string]string
}

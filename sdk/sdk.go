// Package sdk is for writing toolhost backends: plugins that run programs.
//
// Implement Backend and call Serve from main. The host has already decided
// that a program may run, and masks and cuts the output itself; a backend only
// runs a resolved Spec and reports. Log with hclog.Default().
//
// Launch is the other end of the protocol, for hosts and for package sdktest.
package sdk

import (
	"context"
	"io"
	"time"

	"github.com/toolhost/toolhost/sdk/confine"
)

// StopGrace is how long a backend gives a program between asking it to stop
// and killing it. A host kills a plugin that takes twice as long.
const StopGrace = 2 * time.Second

// Backend runs programs. One that is also an io.Closer is closed when its
// plugin process ends.
type Backend interface {
	// Describe is called once, before any Run.
	Describe(ctx context.Context, setup Setup) (Description, error)

	// Run runs a program to its end. When ctx is done it stops the program and
	// still returns its Exit. An error before streams.Started is a failed
	// launch; one after it is a failed backend. Calls overlap only with the
	// capability Concurrent.
	Run(ctx context.Context, spec Spec, streams Streams) (Exit, error)
}

// Setup is the part of the policy that concerns a backend.
type Setup struct {
	// Config is the config of the policy's backend block.
	Config map[string]string
	Root   string
	// PrivateDir is the backend's own folder, which it may have to create. It
	// lasts as long as the policy's state, and all its processes share it.
	PrivateDir string
	Sandbox    Sandbox
	// StandIns needs the capability ShowsStandIns. The host sets it for linux_sandbox only.
	StandIns StandIns
	// Guard is the policy's sandbox.guard, for a backend with the capability GuardsFiles.
	Guard []string
}

// StandIns are copies that programs get in place of some files and folders under a
// writable path, so that the host can judge a change before the real one has it.
type StandIns struct {
	// Dir has each copy, under the last name of its path. Programs may write there.
	Dir string
	// A path that has no copy is read-only. One that is missing, or a link, is left as it is.
	Paths []string
}

// Sandbox says what a confining backend shows and allows.
type Sandbox = confine.Sandbox

// Pattern is an entry with wildcards in one of a Sandbox's lists of paths.
type Pattern = confine.Pattern

// PathList names one of those lists.
type PathList = confine.PathList

// The lists.
const (
	ReadList    = confine.ReadList
	WriteList   = confine.WriteList
	ProtectList = confine.ProtectList
	HideList    = confine.HideList
)

// Description is what a backend says of itself.
type Description struct {
	Name string
	// TakesArgv and TakesCommand say which kinds of Spec it accepts.
	TakesArgv    bool
	TakesCommand bool
	// Enforcement is a claim. The host reports no more than its probe confirms.
	Enforcement Enforcement
	// Unavailable, if set, says why nothing can run here, and the fix.
	Unavailable string
	// Home and Temp, if set, replace the user's HOME and TMPDIR.
	Home string
	Temp string
	// Capabilities are what the backend supports beyond the first release of the
	// protocol. The host runs nothing under a policy that needs another.
	Capabilities []Capability
	// Notes are for `toolhost status`: figures and limits that the levels do not tell.
	Notes []string
	// Machine goes with the capability OwnsFiles.
	Machine Machine
}

// Level says how far something is enforced.
type Level int

// The levels, weakest first.
const (
	NotEnforced Level = iota
	Partial
	Enforced
)

// Enforcement has a level for each dimension of confinement.
type Enforcement struct {
	Filesystem         Level
	Network            Level
	Resource           Level
	Syscall            Level
	Identity           Level
	DaemonEscape       Level
	ProcessTreeCleanup Level
	Timeout            Level
}

// Spec is a program to run, fully resolved.
type Spec struct {
	// Executable is an absolute path, and the program's argv[0].
	Executable string
	Arguments  []string
	// Command, if set, is text for the shell that Executable names.
	Command string
	Workdir string
	// Environment is the whole environment, as KEY=VALUE. It is never nil.
	Environment []string
	// Files is what this program alone gets of the file system.
	Files Files
	// Timeout, if not zero, is already part of the context that Run gets.
	Timeout time.Duration
	// ProcessTree says that descendants must end with the program.
	ProcessTree bool
	// Ports are to be reachable on the machine's loopback while the program runs.
	// They need the capability CarriesNetwork.
	Ports []int
	// SparePorts are more such ports, without which the program still starts. One that
	// is taken is published once it is free.
	SparePorts []int
	// Terminal, if not zero, needs the capability GivesTerminal.
	Terminal Terminal
}

// Terminal is the size of a program's controlling terminal, which is all three of
// its streams. Streams.Stdin is typed on it, and Streams.Stdout gets all its output.
type Terminal struct{ Columns, Rows int }

// IsZero reports whether the program has no terminal.
func (t Terminal) IsZero() bool { return t == Terminal{} }

// Streams connects a program to the host. It is safe for concurrent use.
type Streams struct {
	// Stdin is nil if the program should read the null device. A job's stdin
	// can stay open for ever, so Run must not wait for its end. Pass it to
	// io.Copy or exec.Cmd, and the host learns when the program closes its stdin.
	Stdin  io.Reader
	Stdout io.Writer
	Stderr io.Writer
	// Started reports that the program runs. Output from other goroutines waits
	// for it. pid is zero if the program has no ID on this machine.
	Started func(pid int)
	// Network is for a backend with the capability CarriesNetwork. If it is nil,
	// nothing outside may be reached.
	Network Network
}

// Exit is how a program ended.
type Exit struct {
	// Code is 128+n after signal n.
	Code int
	// Signal is a name such as "SIGKILL", or empty.
	Signal   string
	Metadata map[string]string
	// EndedLeftovers says that descendants were still running when the program
	// ended, and were ended too.
	EndedLeftovers bool
	// Notes say what a backend with the capability GuardsFiles did to the call. The host quotes them.
	Notes []string
}

// LaunchError is what Client.Run returns if the program never started.
type LaunchError struct{ Message string }

func (e *LaunchError) Error() string { return e.Message }

// StopError is what a backend's Run returns if it ended the program of its own
// accord, as when that was using up the machine. The message says why, and what to do.
type StopError struct{ Message string }

func (e *StopError) Error() string { return e.Message }

// LostError is what a backend returns once it has lost the machine that its programs
// run on. The host ends the plugin, and starts another for the next call.
type LostError struct{ Message string }

func (e *LostError) Error() string { return e.Message }

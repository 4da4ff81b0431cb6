// Package builtin makes one binary a whole install: it lets a program that
// embeds the host start itself again as each built-in backend.
package builtin

import (
	"os"

	"github.com/toolhost/toolhost/internal/reexec"
	"github.com/toolhost/toolhost/plugins/process-local/local"
	"github.com/toolhost/toolhost/plugins/process-remote/remote"
	"github.com/toolhost/toolhost/plugins/process-sandbox/sandbox"
	"github.com/toolhost/toolhost/plugins/process-shell/shell"
	"github.com/toolhost/toolhost/sdk"
	"github.com/toolhost/toolhost/sdk/probe"
)

// Init must be the first call in main. In a process that the host started as a
// backend, a probe or a job's supervisor, it does that work and never returns.
func Init() {
	reexec.Register(reexec.Local, func() { sdk.Serve(local.Backend{}) })
	reexec.Register(reexec.Shell, func() { sdk.Serve(shell.Backend{}) })
	reexec.Register(reexec.Sandbox, func() { sdk.Serve(new(sandbox.Backend)) })
	reexec.Register(reexec.Remote, func() { sdk.Serve(&remote.Backend{Command: os.Args[2:]}) })
	probe.Init()
	reexec.Dispatch()
}

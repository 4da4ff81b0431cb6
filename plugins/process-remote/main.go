// Command process-remote is the backend of a node block as a stand-alone plugin.
// Its arguments are the command that leads to `toolhost node`.
package main

import (
	"os"

	"github.com/toolhost/toolhost/plugins/process-remote/remote"
	"github.com/toolhost/toolhost/sdk"
)

func main() { sdk.Serve(&remote.Backend{Command: os.Args[1:]}) }

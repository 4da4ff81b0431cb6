// Command process-shell is the local_shell backend as a stand-alone plugin.
package main

import (
	"github.com/toolhost/toolhost/plugins/process-shell/shell"
	"github.com/toolhost/toolhost/sdk"
)

func main() { sdk.Serve(shell.Backend{}) }

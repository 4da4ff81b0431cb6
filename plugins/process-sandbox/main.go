// Command process-sandbox is the linux_sandbox backend as a stand-alone plugin.
package main

import (
	"github.com/toolhost/toolhost/plugins/process-sandbox/sandbox"
	"github.com/toolhost/toolhost/sdk"
)

func main() { sdk.Serve(new(sandbox.Backend)) }

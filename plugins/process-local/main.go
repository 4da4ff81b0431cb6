// Command process-local is the local_spawn backend as a stand-alone plugin.
package main

import (
	"github.com/toolhost/toolhost/plugins/process-local/local"
	"github.com/toolhost/toolhost/sdk"
)

func main() { sdk.Serve(local.Backend{}) }

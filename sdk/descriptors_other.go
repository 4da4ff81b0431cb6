//go:build !unix

package sdk

import "os"

func noExtraFiles() []*os.File { return nil }

//go:build unix

package host

import "github.com/toolhost/toolhost/sdk"

// checkPlatform refuses nothing: argv and the environment are passed as they are.
func checkPlatform(sdk.Spec) *refusal { return nil }

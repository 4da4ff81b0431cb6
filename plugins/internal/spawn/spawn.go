// Package spawn starts a program, carries its streams and cleans up after it,
// for the built-in backends.
package spawn

import "github.com/toolhost/toolhost/sdk"

// Enforcement is what Run gives. Cleanup is partial: an unconfined program can
// kill the plugin, or have a service manager start its daemon.
var Enforcement = sdk.Enforcement{ProcessTreeCleanup: sdk.Partial, Timeout: sdk.Enforced}

// Package spawn runs a program on this machine as a backend must: it carries its
// streams, stops it in time and ends its descendants. A backend's Run can change
// the spec, as to put a wrapper in front, and then call Run.
package spawn

import "github.com/toolhost/toolhost/sdk"

// Enforcement is what Run gives. Cleanup is partial: an unconfined program can
// kill the plugin, or have a service manager start its daemon.
var Enforcement = sdk.Enforcement{ProcessTreeCleanup: sdk.Partial, Timeout: sdk.Enforced}

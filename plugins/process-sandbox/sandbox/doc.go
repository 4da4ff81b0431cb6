// Package sandbox is the linux_sandbox backend.
//
// All calls of a policy run on one "machine": a set of user, pid, network, IPC
// and UTS namespaces, whose first process is the keeper. It lasts as long as some
// plugin process uses it.
//
// On that machine each plugin process has a sandbox: a mount namespace, a user
// namespace and a reaper, which starts the programs. A sandbox serves one call
// after another, each in a new Landlock domain, until the files that it shows change.
package sandbox

const name = "linux_sandbox"

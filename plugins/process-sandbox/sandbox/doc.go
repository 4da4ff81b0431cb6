// Package sandbox is the linux_sandbox backend.
//
// Each call runs in a cell: fresh user, mount, pid, IPC and UTS namespaces, with
// an init process and a second one that becomes the program. A cell is built
// ahead of its call, and thrown away if the files it shows have changed since.
// All cells of a policy join one network namespace, which lasts as long as some
// plugin process holds it.
package sandbox

const name = "linux_sandbox"

//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
)

// The steps whose failures have causes of their own.
const (
	createNamespaces = "create namespaces"
	mountProc        = "mount /proc"
	mapOwner         = "map the owner of "
	installFilter    = "install the seccomp filter"
)

var errMapUser = errors.New("could not map the user")

const containerFix = "start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined " +
	"--security-opt systempaths=unconfined and a --user other than root, or run toolhost outside it"

// withAdvice adds the cause and the fix to a failure in building a sandbox.
func withAdvice(err error) error {
	setting := func(path string) string {
		text, _ := os.ReadFile(path)
		return strings.TrimSpace(string(text))
	}
	if advice := advise(err, os.Geteuid() == 0, setting); advice != "" {
		return fmt.Errorf("%s (%w)", advice, err)
	}
	return err
}

// advise names the cause and the fix, or returns "". setting reads a kernel file.
func advise(err error, root bool, setting func(path string) string) string {
	what := ""
	if step, ok := errors.AsType[*script.Error](err); ok {
		what = step.What
	} else if !errors.Is(err, errMapUser) {
		return ""
	}
	refused := errors.Is(err, os.ErrPermission)
	switch {
	case what == createNamespaces && errors.Is(err, unix.ENOSPC):
		return "user namespaces are turned off or used up; raise the limit with `sudo sysctl -w user.max_user_namespaces=15000`, and likewise any other user.max_*_namespaces that is 0"
	case refused && !root && setting("/proc/sys/kernel/unprivileged_userns_clone") == "0":
		return "user namespaces are for root only here; allow them with `sudo sysctl -w kernel.unprivileged_userns_clone=1`"
	case refused && what == createNamespaces && strings.Contains(setting("/proc/self/status"), "Seccomp:\t2"):
		return "a seccomp filter forbids user namespaces, as in a default Docker container or another sandbox; " + containerFix
	case refused && !root && setting("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts user namespaces, as on Ubuntu 24.04; give toolhost a profile with the `userns` permission (docs/sandbox.md has one), " +
			"or run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`"
	case refused && what == createNamespaces:
		return "user namespaces are forbidden, by a chroot or a security module; run toolhost outside the chroot, or allow them for it"
	case what == createNamespaces && errors.Is(err, unix.EINVAL):
		return "this kernel lacks user or network namespaces; use one built with CONFIG_USER_NS and CONFIG_NET_NS"
	case errors.Is(err, unix.ENOSYS):
		return "this kernel is too old for the sandbox; use Linux 5.19 or later"
	case what == installFilter:
		return "this kernel lacks seccomp filters; use one built with CONFIG_SECCOMP_FILTER"
	case refused && what == mountProc:
		return "parts of /proc are masked, as in a container, so the sandbox cannot have its own; " + containerFix
	case strings.HasPrefix(what, mapOwner):
		return "for root the sandbox needs idmapped mounts, which this file system or container does not offer; " +
			"run toolhost as an ordinary user, or keep the workspace and the state folder on ext4, XFS or Btrfs"
	case root && (refused || errors.Is(err, errMapUser)):
		return "root lacks the privileges here to hand programs to an unprivileged user, as in a container; run toolhost as an ordinary user"
	}
	return ""
}

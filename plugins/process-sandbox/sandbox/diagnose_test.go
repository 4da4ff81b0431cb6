//go:build linux && (amd64 || arm64)

package sandbox

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
)

func TestAdvice(t *testing.T) {
	const apparmor = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
	failed := func(what string, errno syscall.Errno) error { return &script.Error{What: what, Errno: errno} }
	for _, c := range []struct {
		err            error
		root           bool
		setting, value string
		want           string
	}{
		{failed("bring up the loopback", unix.EPERM), false, apparmor, "1", "AppArmor"},
		{errors.Join(errMapUser, unix.EPERM), false, apparmor, "1", "AppArmor"},
		{failed(createNamespaces, unix.EACCES), false, apparmor, "1", "AppArmor"},
		{failed(createNamespaces, unix.EPERM), false, "/proc/sys/kernel/unprivileged_userns_clone", "0", "unprivileged_userns_clone=1"},
		{failed(createNamespaces, unix.EPERM), true, "/proc/self/status", "Seccomp:\t2", "Docker"},
		{failed(createNamespaces, unix.EPERM), false, "", "", "chroot"},
		{failed(mountProc, unix.EPERM), false, "", "", "systempaths"},
		{failed(mapOwner+"/work", unix.EINVAL), true, "", "", "idmapped"},
		{failed("mount /usr", unix.ENOSYS), false, "", "", "too old"},
	} {
		advice := advise(c.err, c.root, func(path string) string { return map[string]string{c.setting: c.value}[path] })
		if !strings.Contains(advice, c.want) {
			t.Errorf("%v: got %q, want %q in it", c.err, advice, c.want)
		}
	}
	equal(t, advise(os.ErrPermission, false, func(string) string { return "1" }), "")
}

//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/script"
	"github.com/toolhost/toolhost/plugins/process-sandbox/internal/view"
)

type owner struct{ uid, gid int }

var (
	// nobody stands in for the machine's root, whom RLIMIT_NPROC does not bind
	// and who owns the system's secrets.
	nobody = owner{65534, 65534}
	// ordinary is who root's programs see themselves as.
	ordinary = owner{1000, 1000}
)

// identity is who a program is.
type identity struct {
	// outer is who it is to the machine, and inner who it is to itself.
	outer, inner owner
	machineRoot  bool
}

func currentIdentity() identity {
	self := owner{os.Geteuid(), os.Getegid()}
	id := identity{outer: self, inner: self}
	// The kernel's settings belong to the machine's root, whatever a container calls
	// it. Where it has no ID at all, they seem to be nobody's.
	var settings unix.Stat_t
	if unix.Stat("/proc/sys/kernel", &settings) != nil {
		settings.Uid = 0
	}
	id.machineRoot = int(settings.Uid) == self.uid && self.uid != nobody.uid
	if id.machineRoot {
		id.outer = nobody
	}
	if self.uid == 0 {
		id.inner = ordinary
	}
	return id
}

// accounts returns /etc/passwd and /etc/group for the sandbox. They name the
// program's user even if the machine asks a directory service, and have its
// private home, which Java and ssh take from there and not from HOME.
func (id identity) accounts() (passwd, group string) {
	user, others := takeAccount("/etc/passwd", id.inner.uid)
	fullName := user[0]
	if len(user) > 4 {
		fullName = user[4]
	}
	passwd = fmt.Sprintf("%s:x:%d:%d:%s:%s:/bin/sh\n%s", user[0], id.inner.uid, id.inner.gid, fullName, view.Home, others)
	own, others := takeAccount("/etc/group", id.inner.gid)
	return passwd, fmt.Sprintf("%s:x:%d:\n%s", own[0], id.inner.gid, others)
}

// takeAccount splits a file into the fields of the entry with this number, and
// the other lines.
func takeAccount(path string, number int) (entry []string, others string) {
	text, _ := os.ReadFile(path)
	entry = []string{"sandbox"}
	lines := slices.DeleteFunc(strings.SplitAfter(string(text), "\n"), func(line string) bool {
		fields := strings.Split(line, ":")
		taken := len(fields) > 2 && fields[2] == strconv.Itoa(number)
		if taken && os.Geteuid() != 0 {
			entry = fields
		}
		return taken
	})
	return entry, strings.Join(lines, "")
}

type procFile struct{ name, content string }

// idMaps returns the files that make inside stand for outside in a new user namespace.
func idMaps(inside, outside owner) []procFile {
	return []procFile{
		{"setgroups", "deny"},
		{"uid_map", fmt.Sprintf("%d %d 1", inside.uid, outside.uid)},
		{"gid_map", fmt.Sprintf("%d %d 1", inside.gid, outside.gid)},
	}
}

// mapUser waits until a child in a new user namespace has announced itself, and
// writes its maps.
func mapUser(channel *script.Channel, inside, outside owner) error {
	child, err := receive(channel)
	if err != nil {
		return err
	}
	for _, file := range idMaps(inside, outside) {
		if err := os.WriteFile(fmt.Sprintf("/proc/%d/%s", child.PID, file.name), []byte(file.content), 0); err != nil {
			return fmt.Errorf("%w: %w", errMapUser, err)
		}
	}
	return nil
}

// newUserNamespace returns a user namespace in which inside stands for outside.
func newUserNamespace(inside, outside owner) (int, error) {
	channel, err := script.NewChannel()
	if err != nil {
		return -1, err
	}
	defer channel.Close()
	s := script.New(channel)
	s.CloseAllBut()
	s.Announce(announced)
	s.Await()
	pid, err := s.Start(createNamespaces, unix.CLONE_NEWUSER)
	if err != nil {
		return -1, err
	}
	defer endChild(pid)
	channel.CloseFar()
	if err := mapUser(channel, inside, outside); err != nil {
		return -1, err
	}
	return openOf(pid, "ns/user")
}

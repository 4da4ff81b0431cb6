//go:build unix

package tree

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/toolhost/toolhost/host/internal/fileid"
)

// nonBlocking keeps an open from waiting on a file that has just become a pipe.
const nonBlocking = unix.O_NONBLOCK

// identity returns a file's inode, the time of its last change, and its number of names.
func identity(info fs.FileInfo) (inode uint64, changed int64, names uint64) {
	stat := info.Sys().(*syscall.Stat_t)
	changeTime := fileid.ChangeTime(stat)
	return stat.Ino, changeTime.Nano(), uint64(stat.Nlink) //nolint:unconvert // Nlink is narrower on some systems.
}

// exhausted reports whether an error is the machine's, and not one file's.
func exhausted(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) || errors.Is(err, unix.EIO)
}

// readFolder lists a folder. A file opened through a Root would look up every name in it.
func readFolder(dir *os.Root) ([]fs.DirEntry, error) {
	inRoot, err := dir.Open(".")
	if err != nil {
		return nil, err
	}
	defer inRoot.Close()
	fd, err := unix.FcntlInt(inRoot.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fd), dir.Name())
	defer file.Close()
	return file.ReadDir(-1)
}

// inheritOwner gives what root has made to the owner of its folder, as the sandbox does.
func inheritOwner(dir *os.Root, name string) {
	if os.Geteuid() != 0 {
		return
	}
	if info, err := dir.Stat("."); err == nil {
		if owner := info.Sys().(*syscall.Stat_t); owner.Uid != 0 {
			_ = dir.Lchown(name, int(owner.Uid), int(owner.Gid))
		}
	}
}

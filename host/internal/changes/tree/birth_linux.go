package tree

import (
	"time"

	"golang.org/x/sys/unix"
)

// MadeBefore reports whether a file surely existed before a time, under whatever name,
// and has no other name now.
func (d Disk) MadeBefore(path string, t time.Time) bool {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, d.Abs(path), unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME|unix.STATX_NLINK, &stat)
	born := time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec))
	return err == nil && stat.Mask&unix.STATX_BTIME != 0 && stat.Btime.Sec > 0 && stat.Nlink == 1 && surelyBefore(born.UnixNano(), t)
}

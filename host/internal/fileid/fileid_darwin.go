package fileid

import "syscall"

// ChangeTime returns when a file's content or attributes last changed.
func ChangeTime(stat *syscall.Stat_t) syscall.Timespec { return stat.Ctimespec }

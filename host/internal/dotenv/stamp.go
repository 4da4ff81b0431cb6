package dotenv

import (
	"io/fs"
	"os"
	"syscall"
	"time"
)

// A stamp is the state of a file or folder just before it was read.
type stamp struct {
	info    fs.FileInfo
	settled bool // a later change cannot leave the modification time as it is
}

func stampOf(info fs.FileInfo) stamp {
	tick := 20 * time.Millisecond
	if info.ModTime().Nanosecond() == 0 {
		tick = 2 * time.Second // The file system counts in seconds.
	}
	return stamp{info, time.Since(info.ModTime()).Abs() > tick}
}

// holds reports whether what was read is still right.
func (s stamp) holds(now fs.FileInfo) bool {
	return s.settled && s.info.ModTime().Equal(now.ModTime()) && s.info.Size() == now.Size() && s.info.Mode() == now.Mode() && os.SameFile(s.info, now)
}

// open does not wait on a path that has just become a FIFO.
func open(path string) (*os.File, error) { return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) }

package main

import "golang.org/x/sys/unix"

// bytesWaiting is FIONREAD.
const bytesWaiting = unix.TIOCINQ

func flushInput(fd uintptr) { _ = unix.IoctlSetInt(int(fd), unix.TCFLSH, unix.TCIFLUSH) }

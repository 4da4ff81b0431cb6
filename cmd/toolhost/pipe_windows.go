package main

import (
	"os"

	"golang.org/x/sys/windows"
)

// pipeIsSpent reports whether a pipe is empty and has lost its writer. It reads nothing.
func pipeIsSpent(pipe *os.File) bool {
	peek := windows.NewLazySystemDLL("kernel32.dll").NewProc("PeekNamedPipe")
	readable, _, _ := peek.Call(pipe.Fd(), 0, 0, 0, 0, 0)
	return readable == 0
}

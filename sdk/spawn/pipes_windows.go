package spawn

import (
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/toolhost/toolhost/sdk"
)

const pipeBytes = 256 << 10

var peekNamedPipe = kernel32.NewProc("PeekNamedPipe")

// pipes are a program's three standard streams.
type pipes struct {
	// child and ours are indexed by stream. A handle that is not open is zero.
	child, ours [3]windows.Handle
	stdin       *os.File
	readers     sync.WaitGroup
	ending      atomic.Bool
}

// newPipes opens the streams. Without stdin, that one is the null device.
func newPipes(stdin bool) (*pipes, error) {
	p := new(pipes)
	var err error
	if stdin {
		err = windows.CreatePipe(&p.child[0], &p.ours[0], nil, pipeBytes)
	} else {
		p.child[0], err = windows.Open(os.DevNull, windows.O_RDONLY, 0)
	}
	err = errors.Join(err,
		windows.CreatePipe(&p.ours[1], &p.child[1], nil, pipeBytes),
		windows.CreatePipe(&p.ours[2], &p.child[2], nil, pipeBytes))
	for _, handle := range p.child {
		if err == nil {
			err = windows.SetHandleInformation(handle, windows.HANDLE_FLAG_INHERIT, windows.HANDLE_FLAG_INHERIT)
		}
	}
	if err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

// carry starts copying, once the program has its handles.
func (p *pipes) carry(streams sdk.Streams) {
	closeAll(&p.child)
	if p.ours[0] != 0 {
		p.stdin, p.ours[0] = os.NewFile(uintptr(p.ours[0]), "stdin"), 0
		go func() {
			_, _ = io.Copy(p.stdin, streams.Stdin)
			_ = p.stdin.Close()
		}()
	}
	p.readers.Go(func() { p.forward(p.ours[1], streams.Stdout) })
	p.readers.Go(func() { p.forward(p.ours[2], streams.Stderr) })
}

// close forwards what the pipes hold now and closes them, whoever else still
// has them open.
func (p *pipes) close() {
	if p.stdin != nil {
		go p.stdin.Close() // It can wait on a descendant that does not read.
	}
	p.ending.Store(true)
	done := make(chan struct{})
	go func() {
		p.readers.Wait()
		close(done)
	}()
	// These pipes have no deadlines, and a cancellation misses a read that is about to begin.
	for {
		select {
		case <-done:
			closeAll(&p.ours)
			closeAll(&p.child)
			return
		case <-time.After(time.Millisecond):
			_ = windows.CancelIoEx(p.ours[1], nil)
			_ = windows.CancelIoEx(p.ours[2], nil)
		}
	}
}

func closeAll(handles *[3]windows.Handle) {
	for i, handle := range handles {
		if handle != 0 {
			_ = windows.CloseHandle(handle)
			handles[i] = 0
		}
	}
}

// forward reads the handle itself: os.File takes an empty write for the end.
func (p *pipes) forward(pipe windows.Handle, to io.Writer) {
	chunk := make([]byte, pipeBytes)
	pass := func() (n uint32, open bool) {
		err := windows.ReadFile(pipe, chunk, &n, nil)
		// Should the host be gone, reading on lets the program end undisturbed.
		_, _ = to.Write(chunk[:n])
		return n, err == nil || errors.Is(err, windows.ERROR_OPERATION_ABORTED)
	}
	for !p.ending.Load() {
		if _, open := pass(); !open {
			return
		}
	}
	for left := waiting(pipe); left > 0; {
		n, open := pass()
		if !open {
			return
		}
		left -= min(n, left)
	}
}

// waiting returns how many bytes can be read at once.
func waiting(pipe windows.Handle) (n uint32) {
	_, _, _ = peekNamedPipe.Call(uintptr(pipe), 0, 0, 0, uintptr(unsafe.Pointer(&n)), 0)
	return n
}

//go:build unix

package spawn

import (
	"errors"
	"io"
	"math"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/toolhost/toolhost/sdk"
)

const (
	// chunkBytes is what the sdk sends in one message.
	chunkBytes = 1<<20 - 64
	// A read of fullPipeBytes has found a pipe of the usual size full.
	fullPipeBytes = 64 << 10
	// maxPipeBytes is the most that an unprivileged program's pipe can hold.
	maxPipeBytes = 1 << 20
)

// Most programs print little. Large buffers for those would cost a new plugin a
// garbage collection.
var (
	smallChunks = sync.Pool{New: func() any { return new([fullPipeBytes]byte) }}
	chunks      = sync.Pool{New: func() any { return new([chunkBytes]byte) }}
)

// Pipes are a program's three standard streams.
type Pipes struct {
	// child and ours are indexed by descriptor. ours[0] is nil without stdin, and ours[2] on a terminal.
	child, ours [3]*os.File
	readers     sync.WaitGroup
}

// NewPipes opens the streams. Without stdin, that one is the null device.
func NewPipes(stdin bool) (*Pipes, error) {
	p := new(Pipes)
	var errs [3]error
	if stdin {
		p.child[0], p.ours[0], errs[0] = os.Pipe()
	} else {
		p.child[0], errs[0] = os.Open(os.DevNull)
	}
	p.ours[1], p.child[1], errs[1] = os.Pipe()
	p.ours[2], p.child[2], errs[2] = os.Pipe()
	if err := errors.Join(errs[:]...); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

// Child returns the descriptors for the program, in blocking mode.
func (p *Pipes) Child() []uintptr {
	return []uintptr{p.child[0].Fd(), p.child[1].Fd(), p.child[2].Fd()}
}

// Carry starts copying, once the program has its descriptors.
func (p *Pipes) Carry(streams sdk.Streams) {
	closeAll(p.child)
	if stdin := p.ours[0]; stdin != nil && streams.Stdin != nil {
		go func() {
			_, _ = io.Copy(stdin, streams.Stdin)
			_ = stdin.Close()
		}()
	}
	p.readers.Go(func() { forward(p.ours[1], streams.Stdout) })
	if p.ours[2] != nil {
		p.readers.Go(func() { forward(p.ours[2], streams.Stderr) })
	}
}

// Close forwards what the pipes hold now and closes them, whoever else still
// has them open.
func (p *Pipes) Close() {
	for _, pipe := range p.ours[1:] {
		_ = pipe.SetReadDeadline(time.Unix(0, 1))
	}
	p.readers.Wait()
	closeAll(p.ours)
	closeAll(p.child)
}

func closeAll(files [3]*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

func forward(pipe *os.File, to io.Writer) {
	small := smallChunks.Get().(*[fullPipeBytes]byte)
	defer smallChunks.Put(small)
	if ended := forwardUntil(pipe, to, small[:], fullPipeBytes); ended {
		return
	}
	Widen(pipe)
	large := chunks.Get().(*[chunkBytes]byte)
	defer chunks.Put(large)
	forwardUntil(pipe, to, large[:], math.MaxInt)
}

// forwardUntil forwards until the pipe ends, or one read has given this many bytes.
func forwardUntil(pipe *os.File, to io.Writer, chunk []byte, bytes int) (ended bool) {
	for {
		n, err := pipe.Read(chunk)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			drain(pipe, to, chunk)
		}
		if err != nil {
			return true
		}
		// Should the host be gone, reading on lets the program end undisturbed.
		_, _ = to.Write(chunk[:n])
		if n >= bytes {
			return false
		}
	}
}

// drain forwards what is in the pipe without waiting for more.
func drain(pipe *os.File, to io.Writer, chunk []byte) {
	conn, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = conn.Control(func(fd uintptr) {
		for left := maxPipeBytes; left > 0; {
			n, _ := syscall.Read(int(fd), chunk)
			if n <= 0 {
				return
			}
			_, _ = to.Write(chunk[:n])
			left -= n
		}
	})
}

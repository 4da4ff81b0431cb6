//go:build linux && (amd64 || arm64)

package network

// This file speaks seccomp_unotify(2), through which the kernel pauses a connect.

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// paused is a struct seccomp_notif for a connect.
type paused struct {
	id     uint64
	thread uint32
	_      [3]uint32
	_      uint64
	// These are the call's arguments.
	fd, address, length uint64
	_                   [3]uint64
}

// verdict is a struct seccomp_notif_resp.
type verdict struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// proceed has the kernel carry out the program's own connect.
var proceed = verdict{flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}

func fail(errno unix.Errno) verdict { return verdict{errno: -int32(errno)} }

func ioctl[T any](fd, request uintptr, argument *T) bool {
	for {
		_, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(unsafe.Pointer(argument)))
		if errno != unix.EINTR {
			return errno == 0
		}
	}
}

// Watch takes over the listener of a seccomp filter that pauses each connect. It
// serves that until the filter's last process has ended.
func (g *Gateway) Watch(listener int) error {
	_ = unix.SetNonblock(listener, true)
	file := os.NewFile(uintptr(listener), "connects")
	raw, err := file.SyscallConn()
	if err != nil {
		_ = file.Close()
		return err
	}
	go func() {
		defer file.Close()
		_ = raw.Read(g.serveWaiting)
	}()
	return nil
}

// serveWaiting serves the calls that are paused now, and reports whether no more can come.
func (g *Gateway) serveWaiting(listener uintptr) (ended bool) {
	for {
		// Receiving would block if nothing waits, whatever the descriptor's flags.
		polled := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(polled, 0); err != nil || polled[0].Revents == unix.POLLERR {
			continue // A signal came.
		}
		if polled[0].Revents&unix.POLLIN == 0 {
			return polled[0].Revents&unix.POLLHUP != 0
		}
		var call paused
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &call) {
			g.serve(listener, call)
		}
	}
}

func (g *Gateway) serve(listener uintptr, call paused) {
	answer := func(v verdict) {
		v.id = call.id
		ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, &v)
	}
	to, ok := call.destination()
	if !ok {
		answer(proceed)
		return
	}
	socket, err := call.socket()
	if err != nil {
		answer(proceed)
		return
	}
	// If the thread was killed meanwhile, its ID and so the socket may be another's.
	if !ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &call.id) {
		_ = unix.Close(socket)
		return
	}
	g.connect(socket, to, func(v verdict) {
		_ = unix.Close(socket) // first, so that the program's own close is the last
		answer(v)
	})
}

// destination returns the call's address, if that is an IP address.
func (p paused) destination() (netip.AddrPort, bool) {
	raw := make([]byte, min(uint32(p.length), unix.SizeofSockaddrInet6))
	if len(raw) < unix.SizeofSockaddrInet4 {
		return netip.AddrPort{}, false
	}
	local := []unix.Iovec{{Base: &raw[0], Len: uint64(len(raw))}}
	n, err := unix.ProcessVMReadv(int(p.thread), local, []unix.RemoteIovec{{Base: uintptr(p.address), Len: len(raw)}}, 0)
	if err != nil || n != len(raw) {
		return netip.AddrPort{}, false
	}
	family, port := binary.NativeEndian.Uint16(raw), binary.BigEndian.Uint16(raw[2:])
	switch {
	case family == unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), port), true
	case family == unix.AF_INET6 && len(raw) >= 24:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(raw[8:])), port), true
	}
	return netip.AddrPort{}, false
}

// socket returns a copy of the call's descriptor.
func (p paused) socket() (int, error) {
	process, err := openProcess(int(p.thread))
	if err != nil {
		return -1, err
	}
	defer unix.Close(process)
	return unix.PidfdGetfd(process, int(int32(p.fd)), 0)
}

// openProcess returns a pidfd for a thread's process. Only the first thread has the process's ID.
func openProcess(thread int) (int, error) {
	if process, err := unix.PidfdOpen(thread, 0); err == nil {
		return process, nil
	}
	file, err := unix.Open("/proc/"+strconv.Itoa(thread)+"/status", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(file)
	status := make([]byte, 256)
	if _, err := unix.Read(file, status); err != nil {
		return 0, err
	}
	_, rest, _ := bytes.Cut(status, []byte("\nTgid:\t"))
	digits, _, _ := bytes.Cut(rest, []byte("\n"))
	pid, err := strconv.Atoi(string(digits))
	if err != nil {
		return 0, err
	}
	return unix.PidfdOpen(pid, 0)
}

//go:build linux && (amd64 || arm64)

// Package usage notices a call that is about to use up the machine's memory or a disk.
//
// The kernel can bound those for a tree of processes only with cgroups and quotas,
// which an ordinary user cannot count on. So a Watch looks from time to time: the
// less room there is, the sooner, and seldom while the call is at rest.
package usage

import (
	"fmt"
	"runtime"
	"time"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30

	// FirstLook is when a call should first be looked at.
	FirstLook = shortestWait

	shortestWait = 10 * time.Millisecond
	longestWait  = 5 * time.Second
	// fillRate is about the most bytes that one core fills in a second.
	fillRate = 2 * gibibyte
	// maxDiskReserve is enough for the user to go on working.
	maxDiskReserve = gibibyte
)

// sample is what one look has found.
type sample struct {
	time time.Time
	// held is the call's memory, and available what the machine has left.
	held, available int64
	// These count up as the call's processes work.
	cpu                  time.Duration
	written, childFaults int64
	// free has the free bytes of each disk.
	free []int64
}

// limits say when a call is stopped.
type limits struct {
	// memory is the most that a call may hold, or zero.
	memory int64
	// memoryReserve is what the machine should keep.
	memoryReserve int64
	disks         []diskLimit
}

type diskLimit struct {
	path    string
	reserve int64
}

func memoryReserve(total int64) int64 { return total / 20 }

// diskReserve leaves a call half of what is free on a disk that is nearly full already.
func diskReserve(size, free int64) int64 { return min(size/10, maxDiskReserve, free/2) }

// exceeded says why the call must be stopped, or returns "".
func (l limits) exceeded(before, now sample) string {
	// It takes two looks, since a child that is being started counts its parent's memory again.
	if l.memory > 0 && min(before.held, now.held) > l.memory {
		return fmt.Sprintf("its processes together held %s of memory, and sandbox.memory_bytes is %s; have it do less at once, or raise that",
			size(now.held), size(l.memory))
	}
	if now.available < l.memoryReserve && now.held > l.memoryReserve && now.held > before.held {
		return fmt.Sprintf("its processes held %s of memory and were taking more, with only %s left on the machine; have it do less at once",
			size(now.held), size(now.available))
	}
	for i, disk := range l.disks {
		lost := before.free[i] - now.free[i]
		if now.free[i] < disk.reserve && lost > 0 && mayHaveWritten(lost, before, now) {
			return fmt.Sprintf("the disk of %q was filling up while it worked, with only %s left; delete what it wrote, or free some space",
				disk.path, size(now.free[i]))
		}
	}
	return ""
}

// mayHaveWritten reports whether the call could have taken this much space. The
// kernel does not count all ways of taking it, so being busy is enough.
func mayHaveWritten(bytes int64, before, now sample) bool {
	return now.written-before.written >= bytes/4 ||
		now.childFaults > before.childFaults ||
		now.cpu-before.cpu > now.time.Sub(before.time)/10
}

// timeToExceed returns how soon a call could reach a limit.
func (l limits) timeToExceed(now sample) time.Duration {
	room := max(now.available-l.memoryReserve, l.memoryReserve-now.held)
	if l.memory > 0 {
		room = min(room, l.memory-now.held)
	}
	seconds := float64(room) / float64(fillRate*min(runtime.NumCPU(), 4))
	for i, disk := range l.disks {
		if disk.reserve > 0 {
			seconds = min(seconds, float64(now.free[i]-disk.reserve)/fillRate)
		}
	}
	return time.Duration(seconds * float64(time.Second))
}

func size(bytes int64) string {
	switch {
	case bytes >= gibibyte:
		return fmt.Sprintf("%.1f GiB", float64(bytes)/gibibyte)
	case bytes >= mebibyte:
		return fmt.Sprintf("%d MiB", bytes/mebibyte)
	}
	return fmt.Sprintf("%d KiB", bytes>>10)
}

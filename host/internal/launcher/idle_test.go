package launcher

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// counted stands for a process, and counts how many are alive.
type counted struct{ alive *atomic.Int32 }

func (c counted) close() { c.alive.Add(-1) }

func TestIdleProcessesAreEnded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var list idleList[counted]
		var alive atomic.Int32
		for range 16 {
			alive.Add(1)
			list.put(counted{&alive})
		}
		expect := func(after time.Duration, want int32) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if alive.Load() != want {
				t.Fatalf("%d processes are alive, want %d", alive.Load(), want)
			}
		}
		expect(spareLifetime-time.Second, 16)

		// Single calls go on meanwhile, and keep only one process in use.
		for range 10 {
			process, _ := list.take()
			time.Sleep(time.Second)
			list.put(process)
		}
		expect(0, 1)
		expect(lastLifetime-time.Second, 1)
		expect(time.Second, 0)

		alive.Add(1)
		list.put(counted{&alive})
		list.close()
		expect(0, 0)
		if list.put(counted{&alive}) {
			t.Error("a closed list kept a process")
		}
	})
}

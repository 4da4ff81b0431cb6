//go:build linux && (amd64 || arm64)

package usage

import (
	"strings"
	"testing"
	"time"
)

func TestWhoIsStopped(t *testing.T) {
	l := limits{memory: 8 * gibibyte, memoryReserve: gibibyte, disks: []diskLimit{{"/work", gibibyte}}}
	for name, c := range map[string]struct {
		change func(before, now *sample)
		want   string
	}{
		"over the policy's limit":           {func(b, n *sample) { b.held, n.held = 9*gibibyte, 9*gibibyte }, "sandbox.memory_bytes is 8.0 GiB"},
		"over it for one look":              {func(_, n *sample) { n.held = 9 * gibibyte }, ""},
		"growing with room":                 {func(_, n *sample) { n.held++ }, ""},
		"growing with no room":              {func(_, n *sample) { n.held++; n.available = 500 * mebibyte }, "only 500 MiB left on the machine"},
		"steady while others take the room": {func(_, n *sample) { n.available = mebibyte }, ""},
		"small while others take the room":  {func(b, n *sample) { b.held, n.held, n.available = 1, mebibyte, mebibyte }, ""},

		"writing with room":            {func(_, n *sample) { n.free[0], n.written = gibibyte, gibibyte }, ""},
		"writing with no room":         {func(_, n *sample) { n.free[0], n.written = mebibyte, gibibyte }, `"/work" was filling up`},
		"running helpers with no room": {func(_, n *sample) { n.free[0], n.childFaults = mebibyte, 1 }, "filling up"},
		"busy with no room":            {func(_, n *sample) { n.free[0], n.cpu = mebibyte, time.Second }, "filling up"},
		"logging while others fill it": {func(_, n *sample) { n.free[0], n.written, n.cpu = mebibyte, 100, tick }, ""},
		"deleting on a full disk":      {func(b, n *sample) { b.free[0], n.free[0], n.cpu = 0, mebibyte, time.Second }, ""},
	} {
		at := func(second int64) sample {
			return sample{time: time.Unix(second, 0), held: 2 * gibibyte, available: 4 * gibibyte, free: []int64{2 * gibibyte}}
		}
		before, now := at(0), at(1)
		c.change(&before, &now)
		if got := l.exceeded(before, now); (got == "") != (c.want == "") || !strings.Contains(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

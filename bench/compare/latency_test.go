//go:build linux

package main

import (
	"testing"
	"time"
)

func TestWhichEventClosesASession(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	var moved advances
	moved.add(0, sending{event: at(104), sent: at(1)})
	moved.add(0, sending{event: at(105), sent: at(2)}) // The watermark is now 100.
	moved.add(0, sending{event: at(103), sent: at(3)})
	moved.add(0, sending{event: at(120), sent: at(4)})
	moved.add(1, sending{event: at(110), sent: at(5)})

	for _, c := range []struct {
		end        int64
		partitions []int
		want       time.Time
	}{
		{100, []int{0}, at(2)},
		{101, []int{0}, at(4)},
		{100, []int{0, 1}, at(5)},
		{106, []int{0, 1}, time.Time{}},
	} {
		if got := moved.closed(at(c.end), c.partitions...); !got.Equal(c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

package service

import (
	"math"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/service/pace"
)

func TestABarriersRoomGrowsOnlyWithWhatAnEarlyBarrierCosts(t *testing.T) {
	const limit = 64 << 20
	pacerAfter := func(closings ...time.Duration) *pace.Pacer {
		pacer := pace.New(limit)
		for _, closing := range closings {
			pacer.Committed(time.Now(), pace.Attempt{Bytes: limit, Sending: 400 * time.Millisecond, Closing: closing})
		}
		return pacer
	}
	near := pacerAfter(time.Millisecond, time.Millisecond)
	f := newFedTasks(t, 1, 0)
	f.runSize = 1000
	f.keys = 5000
	running := f.table.all()[0]
	touchEveryKey := func() {
		f.ends[0] += f.keys
		f.round().run(f.workers)
	}
	expect := func(when string, pacer *pace.Pacer, want int) {
		t.Helper()
		if got := barrierRoom(pacer, f.table, false); got != want {
			t.Errorf("%s, the room is %d bytes, want %d", when, got, want)
		}
	}

	touchEveryKey()
	expect("while sessions only open", near, usualRoomBytes)
	expect("after one slow closing", pacerAfter(time.Millisecond, 50*time.Millisecond), usualRoomBytes)
	expect("with brokers that are far", pacerAfter(50*time.Millisecond, 50*time.Millisecond), limit/2)

	running.Checkpointer().AppendChanges(nil)
	running.frozenStateBytes = running.State().Bytes()
	f.ends[0] += f.keys / 10
	running.counts = engine.Counts{}
	f.round().run(f.workers)
	if room := barrierRoom(near, f.table, false); room > usualRoomBytes+running.PendingBytes()/10 {
		t.Errorf("after events for a tenth of the keys, the room is %d bytes", room)
	}
	touchEveryKey()
	if room := barrierRoom(near, f.table, false); room < usualRoomBytes+3*running.PendingBytes() {
		t.Errorf("with %d bytes to checkpoint again, the room is %d bytes", running.PendingBytes(), room)
	}
	expect("before the brokers' rate is known", pace.New(math.MaxInt32), 2<<20)
}

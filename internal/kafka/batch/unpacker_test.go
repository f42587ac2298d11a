package batch

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// step reads one record of a Run, whose offset must be the given one.
func step(t *testing.T, run *Run, offset int64) {
	t.Helper()
	records, next, err := run.Peek(1)
	if err != nil || len(records) != 1 || records[0].Offset != offset {
		t.Errorf("at offset %d there are %d records: %v", offset, len(records), err)
	}
	run.DropBefore(next)
}

func TestManyRunsThatArePartlyReadHoldLittleTogether(t *testing.T) {
	u := NewUnpacker(withRoom(0))
	u.readers = 1
	u.ordinary = 1 << 20
	batch := batchAt(0, codecs[5], 3, 50_000)
	runs := make([]*Run, 64)
	for i := range runs {
		runs[i] = runOf(t, u, batch)
	}

	for offset := range int64(3) {
		for _, run := range runs {
			step(t, run, offset)
		}
		held := 0
		for _, run := range runs[:len(runs)-1] {
			if run.portion != nil {
				held += run.portion.bytes()
			}
		}
		if held > u.limits.parked() {
			t.Errorf("after offset %d the portions hold %d bytes", offset, held)
		}
	}
	if u.parkedBytes != 0 || len(u.parked) != 0 {
		t.Errorf("at the end %d portions of %d bytes are parked", len(u.parked), u.parkedBytes)
	}
}

func TestLargeBatchesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		u := NewUnpacker(Limits{})
		u.ordinary = 1000
		batch := batchAt(0, codecs[5], 3, 1000)
		holder := runOf(t, u, batch)
		waiter := runOf(t, u, batch)
		step(t, holder, 0)

		began := time.Now()
		var other sync.WaitGroup
		other.Go(func() { step(t, waiter, 0) })
		time.Sleep(parkedPatience / 2)
		step(t, holder, 1)
		other.Wait()
		if waited := time.Since(began); waited < parkedPatience*3/2 || holder.portion.state != evicted {
			t.Errorf("the second batch was inflated after %s, beside a portion in state %d", waited, holder.portion.state)
		}

		u.Evict(clicks)
		began = time.Now()
		step(t, holder, 2)
		step(t, waiter, 1)
		if waited := time.Since(began); waited > 0 {
			t.Errorf("batches that had the place to themselves waited for %s", waited)
		}
	})
}

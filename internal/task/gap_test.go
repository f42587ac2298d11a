package task_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/task"
)

type offsets = map[record.Partition]int64

func TestATaskSkipsAGapOnlyWhileItWaitsAtItsStart(t *testing.T) {
	gapped := inputPartition(0)
	r := newLoneReplica(t)
	r.read(0, "a")
	r.loopback.Observe(r.now, offsets{gapped: 9, inputPartition(1): 0})
	if got := r.set.Awaited(); !maps.Equal(got, offsets{gapped: 1}) {
		t.Errorf("the tasks wait at %v", got)
	}

	// A record that was fetched before the cleaner removed it still counts.
	r.push(0, "a")
	r.set.Skip(task.Gap{Partition: gapped, From: 1, To: 9})
	r.read(1)
	r.set.Skip(task.Gap{Partition: gapped, From: 1, To: 9})
	if got := r.set.Task(gapped).Position(); got != 2 {
		t.Fatalf("a stale gap has left the task at offset %d", got)
	}

	r.set.Skip(task.Gap{Partition: gapped, From: 2, To: 9})
	r.ready()
	want := []task.Fetch{
		{Action: task.StopFetching, Partition: gapped, Offset: 9},
		{Action: task.StartFetching, Partition: gapped, Offset: 9},
	}
	if !slices.Equal(r.fetches, want) || r.set.Task(gapped).Stats().Lag != 0 || len(r.set.Awaited()) > 0 {
		t.Errorf("after the gap the fetches are %v, and the tasks wait at %v", r.fetches, r.set.Awaited())
	}
}

func TestAGapTakesATaskNoFurtherThanItsLimit(t *testing.T) {
	gapped := inputPartition(0)
	r := newLoneReplica(t)
	r.set.StopAt(offsets{gapped: 5}, false)
	r.loopback.Observe(r.now, offsets{gapped: 9, inputPartition(1): 0})
	r.set.Skip(task.Gap{Partition: gapped, From: 0, To: 9})
	r.loopback.Commit(r.now)
	if got := r.set.Task(gapped).Position(); got != 5 || !r.set.Finished() {
		t.Errorf("the task is at offset %d, and finished is %v", got, r.set.Finished())
	}
}

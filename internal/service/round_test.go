package service

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// fedTasks is some direct tasks, and a feed that gives each of them runs of events up to an offset.
type fedTasks struct {
	table   *taskTable
	workers []*worker
	runSize int64
	ends    []int64
	keys    int64 // how many different keys a partition has
}

func newFedTasks(t *testing.T, workers int, ends ...int64) *fedTasks {
	pipe, _, err := pipeline.Load(testbed.Environ("GROUP=g", "INPUT_TOPICS=in", "SHUFFLE=never", "WATERMARK_DELAY=0"))
	testbed.Must(t, err)
	topology := resume.NewTopology(pipe, []record.Topic{{Name: "in", Partitions: int32(len(ends))}}, nil, nil)
	env := &environment{
		pipe:     pipe,
		topology: topology,
		tasks:    pipe.TaskConfig(topology.Layout, func(string) int { return math.MaxInt32 }),
		warnings: notice.New(slog.New(slog.DiscardHandler)),
	}

	f := &fedTasks{table: newTaskTable(env), runSize: 10, ends: ends, keys: math.MaxInt64}
	for _, partition := range topology.Layout.Inputs {
		restored := resume.Restored{Task: task.New(env.tasks, partition), Chain: &statestore.Chain{}}
		restored.Task.Begin(0, &task.Status{})
		f.table.add(restored)
	}
	f.table.set.Ready(time.Now())
	pool := &workerPool{}
	for range workers {
		pool.workers = append(pool.workers, newWorker(env))
	}
	pool.takeStats()
	f.workers = pool.workers
	return f
}

func (f *fedTasks) feed() error {
	for i, t := range f.table.all() {
		if !f.table.wantsRecords(t.Partition()) {
			continue
		}
		run := &record.Slice{}
		for offset := t.Position(); offset < min(t.Position()+f.runSize, f.ends[i]); offset++ {
			key := fmt.Append(nil, offset%f.keys)
			run.Records = append(run.Records, record.Record{Key: key, Value: []byte("{}"), Offset: offset, Time: 1e15})
		}
		f.table.set.Push(t.Partition(), run, time.Now())
	}
	return nil
}

// round returns a round that has no limits.
func (f *fedTasks) round() *round {
	return &round{
		tasks:    f.table.all(),
		hasWork:  (*runningTask).HasWork,
		feed:     f.feed,
		maxBytes: math.MaxInt64,
		deadline: time.Now().Add(time.Hour),
	}
}

func TestARoundAppliesEachRecordOnce(t *testing.T) {
	f := newFedTasks(t, 3, 500, 0, 35, 1000, 1, 700, 700, 90)
	r := f.round()
	r.run(f.workers)
	for i, running := range f.table.all() {
		if got := running.counts[engine.Applied]; got != f.ends[i] || running.Position() != got || running.isLent {
			t.Errorf("task %d has applied %d of %d records, and is at %d", i, got, f.ends[i], running.Position())
		}
	}
	if r.wasCut {
		t.Error("the round says that it has left work")
	}
}

func TestASlowTaskHoldsNoOtherTaskUp(t *testing.T) {
	f := newFedTasks(t, 2, 1, 300, 300, 300)
	othersDone := make(chan struct{})
	unfinished := 3 // only the worker that is not held up counts it down
	slow := f.table.all()[0]
	r := f.round()
	r.hasWork = func(running *runningTask) bool {
		switch {
		case !running.isLent:
		case running == slow:
			select {
			case <-othersDone:
			case <-time.After(time.Minute):
				t.Error("the other tasks have waited for the slow one")
			}
		case running.Position() == 300:
			unfinished--
			if unfinished == 0 {
				close(othersDone)
			}
		}
		return running.HasWork()
	}
	r.run(f.workers)
}

func TestTasksAlternateOnlyIfTheirRecordsTakeLong(t *testing.T) {
	for stepTime, want := range map[time.Duration][]int32{
		2 * turnLength:        {0, 0, 0, 1, 1, 1},
		maxPrecedence * 2 / 3: {0, 0, 1, 1, 0, 1},
	} {
		f := newFedTasks(t, 1, 3*engine.BatchRecords, 3*engine.BatchRecords)
		f.runSize = 3 * engine.BatchRecords
		synctest.Test(t, func(t *testing.T) {
			var stepped []int32
			for last := (&round{wasCut: true}); last.wasCut; {
				r := f.round()
				r.next = last.next
				r.deadline = time.Now().Add(stepTime * 3 / 2)
				r.hasWork = func(running *runningTask) bool {
					if running.isLent {
						stepped = append(stepped, running.Partition().Number)
						time.Sleep(stepTime)
					}
					return running.HasWork()
				}
				r.run(f.workers)
				last = r
			}
			if !slices.Equal(stepped, want) {
				t.Errorf("steps of %v went to the tasks %v, want %v", stepTime, stepped, want)
			}
		})
	}
}

func TestARoundOfEndlessInputEnds(t *testing.T) {
	errFeed := errors.New("the feed has failed")
	for cause, limit := range map[string]func(*round){
		"a full barrier": func(r *round) { r.maxBytes = 10_000 },
		"its deadline":   func(r *round) { r.deadline = time.Now().Add(time.Millisecond) },
		"a failure":      func(r *round) { r.feed = func() error { return errFeed } },
	} {
		f := newFedTasks(t, 2, math.MaxInt64, math.MaxInt64, math.MaxInt64)
		r := f.round()
		limit(r)
		r.run(f.workers)
		if cause == "a failure" != errors.Is(r.failure, errFeed) || !r.wasCut && r.failure == nil {
			t.Errorf("after %s, wasCut is %v, and the failure is %v", cause, r.wasCut, r.failure)
		}
		if pending := f.table.pendingBytes(); cause == "a full barrier" && (pending < 10_000 || pending > 20_000) {
			t.Errorf("the round has gathered %d bytes for a barrier of 10,000", pending)
		}
	}
}

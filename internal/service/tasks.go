package service

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

// runningTask is a task, with what the service keeps for it between barriers.
type runningTask struct {
	*task.Task

	// A barrier has the chain from its freeze until it is over.
	chain *statestore.Chain
	// The outbox and the counts cover the steps since the last freeze.
	outbox *emit.Outbox
	counts engine.Counts
	// frozenStateBytes is the memory that the state took at the last freeze, or when it was restored.
	frozenStateBytes int

	shrinking taskShrinking

	// These belong to round.
	isLent        bool      // a worker has the task
	precedesUntil time.Time // see maxPrecedence

	failure error // why the task cannot go on from its position
}

// pendingBytes estimates the task's part of the next barrier.
func (t *runningTask) pendingBytes() int { return t.PendingBytes() + t.outbox.Bytes() }

// taskTable is a task.Set, and the runningTask of each of its tasks.
type taskTable struct {
	set     *task.Set
	running map[*task.Task]*runningTask
	ordered []*runningTask // as the set's tasks; nil if they have changed since
}

func newTaskTable(env *environment) *taskTable {
	set := task.NewSet(env.tasks)
	set.StopAt(env.limits, env.flush)
	set.LimitWaiting(env.pipe.Dialer().Limits().Waiting())
	return &taskTable{set: set, running: map[*task.Task]*runningTask{}}
}

func (table *taskTable) add(restored resume.Restored) {
	table.set.Add(restored.Task)
	t := &runningTask{Task: restored.Task, chain: restored.Chain, outbox: &emit.Outbox{}}
	t.frozenStateBytes = t.Stats().StateBytes
	t.noteRestored()
	table.running[restored.Task] = t
	table.ordered = nil
}

func (table *taskTable) remove(partition record.Partition) {
	delete(table.running, table.set.Task(partition))
	table.set.Remove(partition)
	table.ordered = nil
}

// find returns nil if this replica does not run the partition's task.
func (table *taskTable) find(partition record.Partition) *runningTask {
	return table.running[table.set.Task(partition)]
}

// lookUp returns the runningTask of each task.
func (table *taskTable) lookUp(tasks []*task.Task) []*runningTask {
	running := make([]*runningTask, len(tasks))
	for i, t := range tasks {
		running[i] = table.running[t]
	}
	return running
}

// all returns the tasks, ordered by partition. The caller must not change the slice.
func (table *taskTable) all() []*runningTask {
	if table.ordered == nil {
		table.ordered = table.lookUp(table.set.Tasks())
	}
	return table.ordered
}

// wantsRecords reports whether a partition's task can take records now.
func (table *taskTable) wantsRecords(partition record.Partition) bool {
	t := table.find(partition)
	return t != nil && !t.isLent && t.WantsRecords()
}

// pendingBytes estimates the size of the next barrier.
func (table *taskTable) pendingBytes() (bytes int) {
	for _, t := range table.all() {
		bytes += t.pendingBytes()
	}
	return bytes
}

// failure returns why the first task that has stopped cannot go on, or nil.
func (table *taskTable) failure() error {
	for _, t := range table.all() {
		if t.failure != nil {
			return t.failure
		}
	}
	return nil
}

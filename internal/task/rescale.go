package task

import (
	"math"
	"math/bits"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
)

// Rescale moves a stopped group's state from one layout to another. The second layout has the same inputs. Its
// shuffles may have other numbers of partitions, and it may have shuffles that the first lacks.
//
// The group must have read each of its shuffles to the end, and have no backlog.
type Rescale struct{ From, To *Config }

// stagesOf returns the stages [from, to) that a tier runs.
func (c *Config) stagesOf(tier int) (from, to int) {
	to = len(c.Job.Plan.Stages)
	if tier < len(c.Layout.Shuffles) {
		to = c.Layout.Shuffles[tier].Stage
	}
	if tier > 0 {
		from = c.Layout.Shuffles[tier-1].Stage
	}
	return from, to
}

// KeepsInputTasks reports whether the input's tasks run the same stages in both layouts. Their chains then serve as
// they are. Otherwise those tasks run no stage in the second layout, and NewSource makes them.
func (r Rescale) KeepsInputTasks() bool {
	_, before := r.From.stagesOf(0)
	_, after := r.To.stagesOf(0)
	return before == after
}

// NewSource returns the task that goes on with the input partition of a task that has begun. The source has begun too.
func (r Rescale) NewSource(old *Task) *Task {
	source := New(r.To, old.partition)
	old.state.HandInputTo(source.sender)
	source.Begin(old.Position(), &Status{TimeStatus: old.TimeStatus()})
	return source
}

// Origins returns the tasks of the first layout that may hold keys of some receivers of the second. The receivers
// are neighbours in one shuffle.
func (r Rescale) Origins(receivers []record.Partition) (origins []record.Partition) {
	tier := r.To.Layout.TierOf(receivers[0].Topic)
	from, to := r.To.stagesOf(tier)
	partitions := len(r.To.Layout.Tier(tier))

	for oldTier := range len(r.From.Layout.Shuffles) + 1 {
		tasks := r.From.Layout.Tier(oldTier)
		oldFrom, oldTo := r.From.stagesOf(oldTier)
		switch {
		case oldTo <= from || to <= oldFrom:
		case oldTier > 0 && oldFrom == from: // both shuffles divide the same hashes
			lowest, _ := hashesOf(int(receivers[0].Number), partitions)
			_, highest := hashesOf(int(receivers[len(receivers)-1].Number), partitions)
			origins = append(origins, tasks[lowest.Partition(len(tasks)):highest.Partition(len(tasks))+1]...)
		default:
			origins = append(origins, tasks...)
		}
	}
	return origins
}

// hashesOf returns the lowest and the highest hash of one of so many partitions.
func hashesOf(partition, partitions int) (lowest, highest groupkey.Hash) {
	start := func(partition int) groupkey.Hash {
		quotient, remainder := bits.Div64(uint64(partition), 0, uint64(partitions))
		return groupkey.Hash(quotient + min(remainder, 1))
	}
	if partition == partitions-1 {
		return start(partition), math.MaxUint64
	}
	return start(partition), start(partition+1) - 1
}

// Join builds some receivers of a Rescale's second layout. It holds all their state in memory.
type Join struct {
	inputs    []record.Partition
	receivers []*Task
	joiner    *engine.Joiner
}

// NewJoin returns a Join of some receivers of one shuffle. Give it each of their Origins, and then call Finish.
func (r Rescale) NewJoin(receivers []record.Partition) *Join {
	j := &Join{inputs: r.To.Layout.Sources()}
	states := make([]*engine.State, len(r.To.Layout.Tier(r.To.Layout.TierOf(receivers[0].Topic))))
	for _, partition := range receivers {
		receiver := New(r.To, partition)
		j.receivers = append(j.receivers, receiver)
		states[receiver.number] = receiver.state
	}
	j.joiner = engine.NewJoiner(states)
	return j
}

// Add takes the receivers' keys from a restored task of the first layout. That task may serve other Joins, and
// NewSource, but it cannot run.
func (j *Join) Add(origin *Task) error {
	if origin.state.In != nil {
		return j.joiner.Add(origin.state, origin.number)
	}
	return j.joiner.Add(origin.state, slices.Index(j.inputs, origin.partition))
}

// Finish returns the receivers, which have yet to Begin. Each one's chain must start with a base.
func (j *Join) Finish() ([]*Task, error) { return j.receivers, j.joiner.Finish() }

package engine

import (
	"errors"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/dedup"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Joiner fills the new states of some partitions of a shuffle with their keys, which it takes from other states:
// the origins. The origins may be the receivers of a shuffle with other partitions, or have read the input.
//
// No row may be on its way to an origin, so each shuffle must have been read to its end.
type Joiner struct {
	job     *Job
	part    Part
	targets []*State // by partition of the shuffle; nil for a partition that this Joiner leaves out
	origins int

	// received is the furthest time that the shuffle's sources have told any origin.
	received exchange.Time
	// eventWatermark is the lowest of the origins that have read the input, if there are such.
	eventWatermark *int64
	inherited      inheritedTimes
	renumberings   []renumbering // of the plan's last stage, in each origin that ran it
}

// NewJoiner returns a Joiner of new states. targets has an element for each partition of one shuffle, which is nil
// for a partition to leave out. At least one is not nil.
func NewJoiner(targets []*State) *Joiner {
	first := targets[slices.IndexFunc(targets, func(s *State) bool { return s != nil })]
	return &Joiner{job: first.job, part: first.Part, targets: targets, received: exchange.NoTime}
}

// eachTarget yields the states to fill, with their partitions.
func (j *Joiner) eachTarget(yield func(partition int, target *State) bool) {
	for partition, target := range j.targets {
		if target != nil && !yield(partition, target) {
			return
		}
	}
}

// ErrFlushing means that an origin is in the midst of a flush.
var ErrFlushing = errors.New("a flush has begun, and must end first")

// Add takes the targets' keys from an origin, of the stages that both run. It leaves the origin's keys as they are,
// but the origin's chain cannot go on. number is the origin's number among the sources, or else in its shuffle.
func (j *Joiner) Add(origin *State, number int) error {
	if origin.flush.active {
		return ErrFlushing
	}
	j.origins++
	for stage := max(origin.From, j.part.From); stage < min(origin.To, j.part.To); stage++ {
		if err := j.addStage(origin, stage); err != nil {
			return err
		}
		j.addFlushes(origin, stage)
	}
	if origin.From != j.part.From {
		return nil
	}

	j.addTime(origin, number)
	for _, target := range j.eachTarget {
		target.erased.Join(origin.erased)
	}
	if origin.seen == nil {
		return nil
	}
	return j.addSeenIDs(origin, number)
}

func (j *Joiner) addStage(origin *State, stage int) error {
	layout := groupkey.Layout(len(j.job.stage(stage).Keys))
	partitionOf := j.router(stage)
	for section := range operator.Export(origin.operators[stage-origin.From], pieceBytes) {
		divided := operator.Divide(section, layout, len(j.targets), partitionOf)
		for partition, target := range j.eachTarget {
			stored := operator.Stored{Section: divided[partition], Origin: j.origins, Feeds: stage < j.job.lastStage()}
			if err := target.operators[stage-target.From].ReadSection(stored); err != nil {
				return err
			}
		}
	}
	return nil
}

// router returns the function from a stage's key to its partition. That is the partition of the key by which the
// shuffle routes rows, which is a part of each later stage's key.
func (j *Joiner) router(stage int) func(encodedKey string) int {
	layout := groupkey.Layout(len(j.job.stage(stage).Keys))
	parts, _ := j.job.stage(stage).KeyPartsOf(j.job.stage(j.part.From))
	isWhole := stage == j.part.From || layout.IsWhole(parts)

	var buffer []byte
	return func(encodedKey string) int {
		if !isWhole {
			buffer = layout.AppendSubkey(buffer[:0], encodedKey, parts)
			encodedKey = value.Borrow(buffer)
		}
		return groupkey.HashOf(encodedKey).Partition(len(j.targets))
	}
}

// addFlushes makes the targets give new windows other ids than any that the origin's flushes have given.
func (j *Joiner) addFlushes(origin *State, stage int) {
	for _, target := range j.eachTarget {
		target.flush.count = max(target.flush.count, origin.flush.count)
		own := &target.flush.stages[stage-target.From]
		own.lastStart = max(own.lastStart, origin.flush.stages[stage-origin.From].lastStart)
	}
	if stage == j.job.lastStage() {
		j.renumberings = append(j.renumberings, origin.renumberingOf(stage))
	}
}

// addTime takes the time of an origin whose first stage is the targets' first stage.
func (j *Joiner) addTime(origin *State, source int) {
	if origin.In != nil {
		j.received = j.received.Max(origin.Time())
		for source, t := range origin.inherited {
			j.inherited.raise(source, t)
		}
		return
	}

	j.inherited.raise(source, origin.firstClockTime())
	if j.eventWatermark == nil || origin.eventWatermark < *j.eventWatermark {
		j.eventWatermark = new(origin.eventWatermark)
	}
}

// addSeenIDs gives an id that has no key group to every target that may have some key of the origin.
func (j *Joiner) addSeenIDs(origin *State, number int) error {
	first, last := j.partitionsOf(origin, number)
	seen := origin.seen
	seen.BeginBase()
	for complete := false; !complete; {
		complete = seen.SweepBase(pieceBytes)
		divided, err := dedup.Divide(seen.AppendChanges(nil, operator.NoWatermark), len(j.targets))
		if err != nil {
			return err
		}
		for partition, target := range j.eachTarget {
			if partition < first || partition > last {
				continue
			}
			if err := target.seen.ReadChanges(divided[partition], true, operator.NoWatermark); err != nil {
				return err
			}
		}
	}
	return nil
}

// partitionsOf returns the first and the last partition that may get keys of an origin with the same first stage.
func (j *Joiner) partitionsOf(origin *State, number int) (first, last int) {
	partitions := len(j.targets)
	if origin.In == nil {
		return 0, partitions - 1
	}
	return number * partitions / origin.In.Partitions, ((number+1)*partitions - 1) / origin.In.Partitions
}

// Finish follows the last origin. Each target's chain must then start with a base.
func (j *Joiner) Finish() error {
	for _, target := range j.eachTarget {
		if err := target.finishRestore(); err != nil {
			return err
		}
		if j.eventWatermark != nil {
			target.eventWatermark = *j.eventWatermark
		}
		target.inherited = slices.Clone(j.inherited)
		target.Raise(j.received)
		target.dropPassedInheritance()
		target.isSaved = false
		if !j.keepsIDs(target) {
			return ErrIDsWouldChange
		}
	}
	return nil
}

// ErrIDsWouldChange means that a join would leave panes that no later pane replaces.
var ErrIDsWouldChange = errors.New("some windows that have opened since the last flush could get another _id, " +
	"since the flush did not close the same windows in every partition")

// keepsIDs reports whether each window that may have emitted a pane keeps its _id in a target.
func (j *Joiner) keepsIDs(target *State) bool {
	last := j.job.lastStage()
	if !j.job.Revises() || target.To <= last || target.flush.count == 0 {
		return true
	}

	joined := target.renumberingOf(last)
	output := operator.NewOutput(j.job.operatorSpec(last), j.job.stage(last).Columns())
	shown := map[string]bool{}
	keeps := true
	target.inspector(last).Usage(func(part operator.KeyUsage) {
		if !keeps || shown[part.EncodedKey] {
			return
		}
		output.Reset()
		if len(target.inspector(last).Show(part.EncodedKey, output)) > 1 {
			shown[part.EncodedKey] = true
		}
		for _, start := range output.Results[plan.StartColumn].AllBits() {
			differs := func(own renumbering) bool { return own.shift(start) != joined.shift(start) }
			if slices.ContainsFunc(j.renumberings, differs) {
				keeps = false
			}
		}
	})
	return keeps
}

// HandInputTo has a new Sender go on with the input partition that the state has read.
func (s *State) HandInputTo(sender *exchange.Sender) {
	sender.Cursor = s.cursor
	*sender.Generator() = s.generator
	sender.Raise(s.Time())
}

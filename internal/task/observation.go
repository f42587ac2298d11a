package task

import (
	"math"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Observation is what the brokers said in one round of questions.
//
// The driver must read the commits first, and the ends after them. An idle source is then confirmed
// to be at its end after the other sources got to where it follows them, and each shuffle's ends
// are past all that those commits sent.
type Observation struct {
	// Commits is nil if the driver did not ask, or the coordinator did not answer.
	// Unless NeedsCommits, the Set reads only whether other replicas' partitions are silent, so older commits serve.
	Commits Commits
	// Asked is when the driver asked for the ends.
	Asked time.Time
	// Ends has the end offset of each partition whose leader answered.
	Ends map[record.Partition]int64
}

// Commit is what a task last committed.
type Commit struct {
	Offset int64
	// HasStatus is false if something other than this product set the offset.
	HasStatus bool
	// IsOfFirstRelease means that release 6763c9c made the commit, so a replica of that release may still run the task.
	IsOfFirstRelease bool
	Status
}

// Commits has the last commit of each task of the group that has one.
type Commits map[record.Partition]Commit

// unknownEnd stands for the end of a partition whose leader has not answered. No task is ever at that end.
const unknownEnd = math.MaxInt64

func endOf(ends map[record.Partition]int64, partition record.Partition) int64 {
	if end, answered := ends[partition]; answered {
		return end
	}
	return unknownEnd
}

// NeedsCommits reports whether observations must have the group's commits.
func (s *Set) NeedsCommits() bool { return s.end != nil || s.config.Layout.Shuffled() }

// Observe takes what the brokers have said, and moves the time of idle partitions.
func (s *Set) Observe(o Observation) {
	if o.Commits != nil {
		s.observeGroup(o.Commits, o.Ends)
		s.group.congested = s.congestion.observe(&s.config.Layout, o)
		s.trustBusyIdleSources(o)
	}
	for _, t := range s.tasks {
		t.end = endOf(o.Ends, t.partition)
	}
	s.applyIdleness(o.Asked)
	s.observeBacklog(o.Commits)
	s.reviewCalm(o)
}

// groupView is what the group's commits say of all its tasks. It may be out of date, which can
// only hold time back, since receivers wait for each source's own watermark in any case.
type groupView struct {
	sources   []sourceView // by their number
	tiers     []tierView
	horizon   operator.Horizon // the furthest of the tasks' horizons
	congested bool             // a receiver has too much left to read
	lull      lull
}

// sourceView is what is known of one source, in this replica or another.
type sourceView struct {
	time    exchange.Time
	traffic Traffic
	idle    bool
	unread  bool // the source has records to read
	atEnd   bool // of its partition, so the source will be idle unless more records come

	unconfirmed bool // the source has events that have yet to move its time
}

// newGroupView returns a view that has only the tiers from the commits, and nothing else yet.
func newGroupView(layout *Layout, commits Commits) groupView {
	return groupView{
		sources: slices.Repeat([]sourceView{{time: exchange.NoTime, unread: true}}, len(layout.Inputs)),
		tiers:   viewTiers(layout, commits),
		horizon: operator.Horizon{Close: operator.NoWatermark, Expire: operator.NoWatermark},
	}
}

// lowestSource returns the time that every source has reached.
func (v *groupView) lowestSource() exchange.Time {
	lowest := endOfTime
	for _, source := range v.sources {
		lowest = lowest.Min(source.time)
	}
	return lowest
}

func (s *Set) observeGroup(commits Commits, ends map[record.Partition]int64) {
	layout := &s.config.Layout
	view := newGroupView(layout, commits)
	for number, partition := range layout.Inputs {
		commit := commits[partition]
		if !commit.HasStatus {
			continue
		}
		end := endOf(ends, partition)
		lastWanted := end
		if s.end != nil {
			lastWanted = s.end.limits[partition]
		}
		reached := commit.Time
		if layout.onlyRoutes(0) {
			reached = view.tiers[0].told[number]
		}
		view.sources[number] = sourceView{
			time:    reached,
			traffic: commit.Traffic,
			idle:    commit.Idle && commit.Offset >= lastWanted,
			unread:  commit.Offset < lastWanted,
			atEnd:   commit.Offset >= end,

			unconfirmed: commit.Unconfirmed,
		}
	}

	for _, partition := range layout.Stateful() {
		if commit := commits[partition]; commit.HasStatus {
			view.horizon = view.horizon.Further(commit.Horizon)
		}
	}

	view.lull = s.group.lull
	view.lull.observe(layout, commits)

	s.group = view
	s.followTiers(ends)
	if s.end != nil {
		s.end.follow(layout, commits, &view, ends)
	}
}

// commitChange says when a source's committed offset was last seen to change.
type commitChange struct {
	offset int64
	seen   time.Time // zero if only one offset has been seen
}

// trustBusyIdleSources takes a source for idle although it has records left, if it has just read some and still
// says so. Under frequent records that move no time, a commit always trails its partition's end.
func (s *Set) trustBusyIdleSources(o Observation) {
	for number, partition := range s.config.Layout.Inputs {
		commit := o.Commits[partition]
		change, known := s.commitChanges[partition]
		if known && commit.Offset != change.offset {
			change.seen = o.Asked
		}
		change.offset = commit.Offset
		s.commitChanges[partition] = change

		if commit.Idle && o.Asked.Sub(change.seen) <= maxConfirmationGap {
			s.group.sources[number].idle = true
		}
	}
}

// sources returns the inputs if they feed a shuffle, and otherwise nil.
func (s *Set) sources() []sourceView {
	if !s.config.Layout.Shuffled() {
		return nil
	}
	return s.inputs()
}

// inputs returns every input task of the group: this replica's as they are now, and the others as they
// last committed. If one of this replica's sources moves another, the same commit holds both.
func (s *Set) inputs() []sourceView {
	inputs := slices.Clone(s.group.sources)
	for _, t := range s.tasks {
		if t.role == Receiver {
			continue
		}
		inputs[t.number] = sourceView{
			time:    t.Time(),
			traffic: t.silence.traffic(),
			idle:    t.idle,
			unread:  t.HasUnread(),
			atEnd:   t.atEnd(),

			unconfirmed: t.config.Job.AdaptiveDelay && t.durable.Generator().HasCandidates(),
		}
	}
	return inputs
}

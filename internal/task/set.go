package task

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Set is the tasks of one replica. The package comment gives the order in which to call its methods.
// It is not safe for concurrent use. While tasks are being stepped, only Task and Push may be called, and Push only for
// the other tasks.
type Set struct {
	config *Config
	tasks  []*Task // ordered by partition

	group groupView   // from the last observation that had commits
	end   *endOfInput // nil unless the input is read only up to some offsets

	// lastSources has the sources as they were at the last observation.
	lastSources   []sourceView
	outage        outageDetector
	congestion    congestion
	catchUp       catchUp
	stir          stir
	isCalm        bool                              // as of the last observation; see Attention
	commitChanges map[record.Partition]commitChange // of the input's tasks

	sample *keySample // of the keys, to find those that are in two partitions

	fetches         []Fetch // for the next Ready
	maxWaitingBytes int     // see LimitWaiting
}

// NewSet returns a Set with no tasks.
func NewSet(config *Config) *Set {
	group := newGroupView(&config.Layout, nil)
	return &Set{
		config:        config,
		group:         group,
		commitChanges: map[record.Partition]commitChange{},
		lastSources:   group.sources,
		sample:        newKeySample(),
	}
}

// Tasks returns the tasks, ordered by partition. The slice is valid until the next Add or Remove.
func (s *Set) Tasks() []*Task { return s.tasks }

// Task returns a partition's task, or nil if this replica does not run it.
func (s *Set) Task(partition record.Partition) *Task {
	if at, found := s.find(partition); found {
		return s.tasks[at]
	}
	return nil
}

// find returns the index at which a partition's task is, or belongs.
func (s *Set) find(partition record.Partition) (at int, found bool) {
	return slices.BinarySearchFunc(s.tasks, partition, func(t *Task, p record.Partition) int {
		return t.partition.Compare(p)
	})
}

// Add takes over a task that has begun. The Set must have no task of the same partition.
func (s *Set) Add(t *Task) {
	s.setLimit(t)
	s.watchKeys(t)
	at, _ := s.find(t.partition)
	s.tasks = slices.Insert(s.tasks, at, t)
}

// Remove forgets a partition's task, if there is one, with all that it has not committed.
func (s *Set) Remove(partition record.Partition) {
	if at, found := s.find(partition); found {
		s.regulateFetch(s.tasks[at], false)
		s.tasks = slices.Delete(s.tasks, at, at+1)
	}
}

// Push gives a partition's next records to its task, which takes the run over. Records of a
// partition that has no task are dropped.
func (s *Set) Push(partition record.Partition, run record.Run, now time.Time) {
	t := s.Task(partition)
	if t == nil || run.Len() == 0 {
		return
	}
	before := t.Position()
	t.queue.push(run)
	if t.Position() != before {
		t.changed = true
	}
	t.lastArrival = now
}

// SchemaArrived has the tasks that wait for the schema registry try their next record again.
func (s *Set) SchemaArrived() {
	for _, t := range s.tasks {
		t.waitsForSchema = false
	}
}

// HasWork reports whether any task has work.
func (s *Set) HasWork() bool { return slices.ContainsFunc(s.tasks, (*Task).HasWork) }

// BeginRound returns the tasks that have work. A source among them pauses by itself during the
// round once it is too far ahead of where the slowest source is now.
func (s *Set) BeginRound() (busy []*Task) {
	if !s.HasWork() {
		return nil
	}
	s.PaceSources()
	return s.filter((*Task).HasWork)
}

// Publish leaves the keys that have changed in running aggregates as a backlog, so that their
// newest values come out. It returns the tasks that have such keys.
func (s *Set) Publish() []*Task {
	publishing := s.filter(func(t *Task) bool { return t.state != nil && t.state.Unsent() > 0 })
	for _, t := range publishing {
		t.state.Publish()
	}
	return publishing
}

// Changed returns the tasks that have something to commit.
func (s *Set) Changed() []*Task { return s.filter(func(t *Task) bool { return t.changed }) }

// Starting reports whether a task waits for its first commit.
func (s *Set) Starting() bool {
	return slices.ContainsFunc(s.tasks, func(t *Task) bool { return !t.hasCommit })
}

func (s *Set) filter(keep func(*Task) bool) (kept []*Task) {
	for _, t := range s.tasks {
		if keep(t) {
			kept = append(kept, t)
		}
	}
	return kept
}

package task

import "github.com/sessionizer/sessionizer/internal/data/record"

// Compaction can remove the last records of a partition, and leave its end offset where it was. No record then takes
// a task to that end, so the task would never be idle or finished. The driver looks for such gaps, since only the
// broker can tell them from records that are slow to come.

// Gap is a range of a partition's offsets that holds no record.
type Gap struct {
	Partition record.Partition
	From, To  int64 // From is inclusive, and To is not
}

// Awaited returns the position of each input task that has nothing queued, although its partition goes on.
func (s *Set) Awaited() map[record.Partition]int64 {
	positions := map[record.Partition]int64{}
	for _, t := range s.tasks {
		if t.role != Receiver && t.awaitsFetch() {
			positions[t.partition] = t.Position()
		}
	}
	return positions
}

func (t *Task) awaitsFetch() bool {
	return t.fetching && t.end != unknownEnd && t.queue.empty() && t.HasUnread()
}

// Skip moves a task over a gap, if the task still waits at the gap's start.
// Call Ready before the next Push, since fetching starts again after the gap.
func (s *Set) Skip(gap Gap) {
	t := s.Task(gap.Partition)
	if t == nil || !t.awaitsFetch() || t.Position() != gap.From {
		return
	}
	t.queue.position = min(gap.To, t.queue.limit)
	t.changed = true
	// The driver may hold records that it fetched before they were removed, and those are now behind the task.
	s.regulateFetch(t, false)
}

package task

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
)

// StopAt makes the input's tasks read no further than the given offsets, as --until-end does. With
// flush, every window is closed there. No task may have queued a record from its limit on.
// With nil limits, the tasks read on.
func (s *Set) StopAt(limits map[record.Partition]int64, flush bool) {
	s.end = nil
	if limits != nil {
		s.end = &endOfInput{limits: limits, flush: flush, shuffles: make([]shuffleEnd, len(s.config.Layout.Shuffles))}
	}
	for _, t := range s.tasks {
		s.setLimit(t)
	}
}

// Finished reports whether the whole group has committed all that comes of the records before
// the offsets of StopAt. It is never true without those.
func (s *Set) Finished() bool { return s.end != nil && s.end.finished }

func (s *Set) setLimit(t *Task) {
	t.queue.limit = noLimit
	t.queue.sawLimit = false
	if s.end != nil && t.role != Receiver {
		t.queue.limit = s.end.limits[t.partition]
	}
}

// flushing reports whether a task is to be flushed, and has read all that it will. A task that
// another replica has taken beyond this replica's limit is not this replica's to flush.
func (s *Set) flushing(t *Task) bool {
	return s.end != nil && s.end.flush && t.Position() == t.queue.limit
}

// flush raises the watermark of a task that is flushing to where every window has expired, and no further.
//
// A flush is not a mark that receivers act on. It goes through the sources' own watermarks, so that a
// later run's sources know which rows will be late, and send their records along for the dead letters.
func (s *Set) flush(t *Task) {
	if !s.flushing(t) {
		return
	}
	if t.role == Source {
		if s.end.flushDue {
			expire := s.group.horizon.Expire
			t.Raise(exchange.Time{Watermark: expire, EventWatermark: expire})
		}
		return
	}
	// Closing one stage's windows can open others in the next, so this is repeated after each backlog.
	for !t.state.Backlog() && t.state.Flush() {
		t.changed = true
	}
}

// drained reports whether the end of the input leaves this replica nothing to do for now.
func (s *Set) drained() bool {
	if s.end == nil {
		return false
	}
	return !slices.ContainsFunc(s.tasks, func(t *Task) bool {
		mayGetRows := t.role == Receiver && !s.end.inputsDrained
		return mayGetRows || t.HasUnread() || t.HasWork()
	})
}

// endOfInput follows the end of the input through the tiers, by the group's commits.
type endOfInput struct {
	limits   map[record.Partition]int64 // for each input partition, the first offset that is not read
	flush    bool
	shuffles []shuffleEnd

	inputsDrained bool // every input task has committed its limit
	flushDue      bool // every stage has had every row so far, and some hold windows
	finished      bool // once true, it stays so
}

// shuffleEnd has a shuffle's end offsets from just after the tier that feeds it had committed all
// that it had to read. Watermarks may follow those offsets.
type shuffleEnd struct {
	offsets map[record.Partition]int64 // nil until then
	// final means that no rows will follow either, since no earlier tier had anything left to flush.
	final bool
}

// reached reports whether all that comes of the records before an offset is committed.
func (c Commit) reached(end int64) bool { return c.HasStatus && c.Offset >= end && !c.Backlog }

// follow takes the group's commits, and ends that were read after them.
func (e *endOfInput) follow(layout *Layout, commits Commits, ends map[record.Partition]int64) {
	// These three speak of the tiers that have been looked at so far.
	drained := true    // they have committed all that they had to read
	unflushed := false // they hold windows that this replica's flush must close
	final := true      // no rows are on their way to them

	flushesAll := e.flush
	for _, partition := range layout.Inputs {
		commit := commits[partition]
		if !commit.reached(e.limits[partition]) {
			drained = false
		}
		if commit.Offset != e.limits[partition] {
			flushesAll = false // perhaps another replica has read beyond the limit
		} else if e.flush && commit.Open > 0 {
			unflushed = true
		}
	}
	e.inputsDrained = drained

	for i, shuffle := range layout.Shuffles {
		end := &e.shuffles[i]
		final = final && !unflushed
		improves := end.offsets == nil || final && !end.final
		if drained && improves && allAnswered(ends, shuffle.Receivers) {
			*end = shuffleEnd{offsets: ends, final: final}
		}
		final = final && end.final

		for _, partition := range shuffle.Receivers {
			commit := commits[partition]
			if !commit.reached(endOf(end.offsets, partition)) {
				drained = false
			}
			if flushesAll && commit.Open > 0 {
				unflushed = true
			}
		}
	}

	e.flushDue = drained && unflushed
	if drained && final && !unflushed {
		e.finished = true
	}
}

func allAnswered(ends map[record.Partition]int64, partitions []record.Partition) bool {
	return !slices.ContainsFunc(partitions, func(p record.Partition) bool { return endOf(ends, p) == unknownEnd })
}

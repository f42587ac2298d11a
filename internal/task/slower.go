package task

import "github.com/sessionizer/sessionizer/internal/data/record"

// After a flush, a partition's next events must not be late, however far it is behind the others. So around a
// flush an idle source does not follow the other sources, as long as no window needs it to.

// keepsTimeForNextEvents reports whether an idle task's watermark must stay where its own events have left it.
func (s *Set) keepsTimeForNextEvents(t *Task, times sourceTimes) bool {
	if !s.flushing(t) {
		return t.role == Source && s.group.lull.lasts()
	}
	if t.role == Direct || times.allIdle {
		return true // the flush is about to close every window
	}
	return !s.end.noLaterRun && !s.end.pile.tooHigh
}

// maxPile is how many windows, rows and event ids may pile up behind a source that is flushing. Beyond that the
// source follows the others after all. It is well below operator.MaxHeldEvents, since the rows may have one key.
const maxPile = 500_000

// pile measures how much the group's state has grown since the first source reached its limit. That
// source holds time back, so the windows of the other sources' rows cannot close.
type pile struct {
	measured bool
	floor    int  // the least that the group has held
	tooHigh  bool // once true, it stays so
}

func (p *pile) measure(layout *Layout, commits Commits) {
	held := 0
	for _, partition := range layout.Stateful() {
		held += commits[partition].Open + commits[partition].SeenIDs
	}
	if !p.measured || held < p.floor {
		p.measured = true
		p.floor = held
	}
	if held-p.floor > maxPile {
		p.tooHigh = true
	}
}

// lull is the time from a replica's start for which the group holds no window and no event moves its time, as
// it is between a flush and the next event.
type lull struct {
	eventWatermarks map[record.Partition]int64 // of the input's tasks, at the replica's first observation
	over            bool                       // once true, it stays so
}

func (l *lull) lasts() bool { return l.eventWatermarks != nil && !l.over }

func (l *lull) observe(layout *Layout, commits Commits) {
	if l.over {
		return
	}
	if l.eventWatermarks == nil {
		l.eventWatermarks = map[record.Partition]int64{}
		for _, partition := range layout.Inputs {
			l.eventWatermarks[partition] = commits[partition].Time.EventWatermark
		}
	}

	for partition, first := range l.eventWatermarks {
		if commits[partition].Time.EventWatermark != first {
			l.over = true
		}
	}
	for _, partition := range layout.Stateful() {
		if commits[partition].Open > 0 {
			l.over = true
		}
	}
}

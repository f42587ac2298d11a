package session

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// To condense a session is to keep only its accumulators, and what the rules need in order to go on from its last
// event. In that form a session passes to other rules, and joins the sessions that its key had in another task.

// condensed is a session whose events are all folded. It belongs to neither operator.
type condensed struct {
	extent
	first       order
	number      uint32
	splitValues string
	cause       reason // as in foldedPart
	slot        uint32 // has the accumulators, in the operator that has condensed the session

	isOpen  bool // whether a pane that is not early is yet to come
	isStale bool // as in operator.Panes, if the session ends at formerEnd
	panes   []pastPane

	formerEnd int64 // the end that it had
	leastEnd  int64 // the least end that a later stage can take, or NoWatermark
}

// condensedKey is all that one key holds.
type condensedKey struct {
	stored   string
	sessions []condensed // in order of their first events

	// These are as in ruledKey and eventLog.
	expired         operator.WindowID
	expiredClosedAt int64
	nextSerial      uint64
}

func (s *condensed) id() operator.WindowID {
	return operator.WindowID{Start: s.first.time, Number: uint64(s.number)}
}

func (s *condensed) needsEarlyPane() bool { return s.isOpen && (s.isStale || s.end != s.formerEnd) }

// condensedCutter returns a cutter that has had a condensed session's events.
func (r *Rules) condensedCutter(s *condensed) cutter {
	c := cutter{extent: s.extent, rules: r, start: s.first.time, splitValues: s.splitValues}
	c.endFolded()
	return c
}

// unite gives each open session of a key its end, and merges the sessions that reach each other.
func (r *Rules) unite(sessions []condensed, accumulators *aggregate.Set) []condensed {
	united := sessions[:0]
	for _, next := range sessions {
		last := len(united) - 1
		if last >= 0 && r.reaches(&united[last], &next) {
			united[last].absorb(&next)
			accumulators.Merge(united[last].slot, next.slot)
		} else {
			united = append(united, next)
		}

		if s := &united[len(united)-1]; s.isOpen {
			s.extent = r.condensedCutter(s).extent
		}
	}

	// The windows of a later stage may have closed where a session would now end, so it ends after those.
	for i := range united {
		s := &united[i]
		if i+1 < len(united) {
			s.leastEnd = min(s.leastEnd, united[i+1].first.time)
		}
		s.end = max(s.end, s.leastEnd)
	}
	return united
}

// reaches reports whether a session takes in the next one. If not, it makes the session end in time.
func (r *Rules) reaches(s, next *condensed) bool {
	// Only sessions from two tasks can have their events mixed, or have one id, or overlap after they have closed.
	if !s.last.before(next.first) || next.id().Compare(s.id()) <= 0 {
		return true
	}
	if !s.isOpen && s.end <= max(next.first.time, s.last.time+1) {
		return false
	}

	c := r.condensedCutter(s)
	part := foldedPart{tally: next.tally, start: next.first.time, splitValues: next.splitValues, cause: next.cause}
	isTooLong := r.maxDuration > 0 && next.last.time >= c.start+r.maxDuration
	if isTooLong && part.cause == byGap && s.last.time < part.start {
		part.cause = byMaxDuration
	}
	if !c.stopsBefore(part) {
		return true
	}
	s.extent = c.extent
	s.isOpen = true
	return false
}

// absorb takes in all of a session that starts no earlier, but for its accumulators.
func (s *condensed) absorb(next *condensed) {
	counted := s.counted + next.counted
	if s.last.before(next.last) {
		s.extent = next.extent
	}
	s.counted = counted
	s.splitValues = LearnSplitValues(s.splitValues, next.splitValues)
	s.leastEnd = max(s.leastEnd, next.leastEnd)
	s.isOpen = true
	s.isStale = true

	for _, pane := range next.panes {
		same := slices.IndexFunc(s.panes, func(own pastPane) bool { return own.id == pane.id })
		if same < 0 {
			s.panes = append(s.panes, pane)
			continue
		}
		s.panes[same].nextIndex = max(s.panes[same].nextIndex, pane.nextIndex)
		s.panes[same].isLive = s.panes[same].isLive || pane.isLive
	}
}

// copyAccumulators fills an empty slot from a slot of a Set with the same aggregates. It returns its buffer.
func copyAccumulators(into *aggregate.Set, slot uint32, from *aggregate.Set, fromSlot uint32, buffer []byte) []byte {
	from.MarkUnsaved(fromSlot)
	buffer = from.AppendChanges(buffer[:0], fromSlot)
	into.ReadChanges(wire.NewReader(buffer), slot, nil)
	into.MarkUnsaved(slot) // reading counts as saving
	return buffer
}

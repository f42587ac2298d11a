package session

import "github.com/sessionizer/sessionizer/internal/operator"

// No cut can be made among folded events. As long as the rules stay the same, none is called for either. But a
// session that has been condensed may be past a limit, and a straggler may bring it within reach of the next one.

// foldedPart describes the folded events with which a session starts.
type foldedPart struct {
	tally
	start       int64
	splitValues string
	cause       reason // the rule by which the first event has started a session, or byGap if none is known
}

// endFolded sets the end of a session that has had only folded events so far.
func (c *cutter) endFolded() {
	switch {
	case c.rules.isFull(c.counted):
		c.cutAt(c.last.time+1, byMaxEvents)
	case c.reason == byEndWhen:
		c.cutAt(c.last.time+1, byEndWhen)
	default:
		c.endByGap()
	}
}

// stopsBefore reports whether the session ends before some folded events, and sets its end if so. Since those
// events cannot be divided, it also stops if max_events would be passed among them.
//
// It does not stop so for max_duration, since a straggler's session could then end behind the OutputWatermark.
func (c *cutter) stopsBefore(next foldedPart) bool {
	switch {
	case c.reason.isCut() || next.start >= c.end:
	case next.cause != byGap:
		c.cutAt(next.start, next.cause)
	case splits(c.splitValues, next.splitValues):
		c.cutAt(next.start, bySplitOn)
	case c.rules.isFull(c.counted + next.counted - 1):
		c.cutAt(c.last.time+1, byMaxEvents)
	default:
		return false
	}
	return true
}

// foldedCutter returns a cutter that has had the folded events of a session that has some.
func (o *ruled) foldedCutter(s *ruledSession) cutter {
	c := o.cutterOf(s)
	if s.storage == partlyFolded {
		c.tally = o.keyOf(s).folded
		c.reason = byGap
	}
	c.endFolded()
	return c
}

// foldedPartOf describes the folded events of a session that has some.
func (o *ruled) foldedPartOf(s *ruledSession) foldedPart {
	part := foldedPart{tally: s.tally, start: s.first.time, splitValues: o.Keys.Get(s.splitValues)}
	if s.storage == partlyFolded {
		part.tally = o.keyOf(s).folded
	}
	return part
}

// foldedAfter describes the folded events of the session after a slot's, and reports whether there are any.
func (o *ruled) foldedAfter(slot uint32) (part foldedPart, found bool) {
	next := o.nextSession(slot)
	n := o.sessions.At(next)
	if next == 0 || n.storage == allHeld {
		return part, false
	}
	part = o.foldedPartOf(n)
	s := o.sessions.At(slot)
	if s.end == part.start && (s.reason.isCutByNext() || s.reason == byMaxDuration) {
		part.cause = s.reason
	}
	return part, true
}

// absorbFolded merges the folded sessions that a folded session reaches.
func (o *ruled) absorbFolded(slot uint32, out *operator.Output) {
	s := o.sessions.At(slot)
	for s.storage == allFolded {
		part, found := o.foldedAfter(slot)
		c := o.foldedCutter(s)
		if !found || c.stopsBefore(part) {
			return
		}

		next := o.nextSession(slot)
		o.setSplitValues(s, LearnSplitValues(c.splitValues, part.splitValues))
		s.end = o.sessions.At(next).end
		s.reason = o.sessions.At(next).reason
		o.absorb(slot, next, out)
	}
}

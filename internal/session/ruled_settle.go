package session

import "github.com/sessionizer/sessionizer/internal/operator"

// A session is changed between beginChange and either endChange or unsettle.

func (o *ruled) beginChange(slot uint32) {
	o.lastEnd.withdraw(o.leastClosingTime(o.sessions.At(slot)))
	o.markRevised(slot)
}

// markRevised notes that a session needs another pane, and a place in the next checkpoint.
func (o *ruled) markRevised(slot uint32) {
	s := o.sessions.At(slot)
	o.markSessionChanged(slot)
	if o.isOpen(slot, s) {
		o.Panes.MarkStale(slot)
	} else {
		s.owesPane = true
	}
}

// isOpen spares most sessions a look at their phase. A closed session that has changed owes a pane.
func (o *ruled) isOpen(slot uint32, s *ruledSession) bool {
	return !s.owesPane && (s.end > max(o.Watermark(), o.lastClosedEnd) || o.Phase(slot) == operator.Open)
}

func (o *ruled) markClosed(slot uint32) {
	o.SetPhase(slot, operator.Closed)
	o.lastClosedEnd = max(o.lastClosedEnd, o.sessions.At(slot).end)
}

func (o *ruled) endChange(slot uint32) {
	s := o.sessions.At(slot)
	if s.owesPane && !s.isUnsettled && o.closesAt(s) > o.arrivalWatermark {
		o.reopen(slot)
	}
	o.schedule(slot)
}

func (o *ruled) unsettle(slot uint32) {
	o.setUnsettled(o.sessions.At(slot), true)
	o.schedule(slot)
}

func (o *ruled) setUnsettled(s *ruledSession, isUnsettled bool) {
	if s.isUnsettled == isUnsettled {
		return
	}
	s.isUnsettled = isUnsettled
	if isUnsettled {
		o.keyOf(s).unsettledCount++
	} else {
		o.keyOf(s).unsettledCount--
	}
}

func (o *ruled) reopen(slot uint32) {
	o.SetPhase(slot, operator.Open)
	o.sessions.At(slot).owesPane = false
	o.Panes.MarkStale(slot)
}

func (o *ruled) nextSession(slot uint32) uint32 {
	return o.tree.next(o.keyOf(o.sessions.At(slot)).sessions, slot)
}

// cutterOf returns a cutter that has had all the events of a settled session.
func (o *ruled) cutterOf(s *ruledSession) cutter {
	return cutter{
		extent:      s.extent,
		rules:       &o.rules,
		start:       s.first.time,
		splitValues: o.Keys.Get(s.splitValues),
	}
}

// cut finds the extent of the session that starts with a slot's first event. It changes nothing.
func (o *ruled) cut(slot uint32) cutter {
	s := o.sessions.At(slot)
	key := o.keyOf(s)
	if s.storage == allHeld {
		return o.cutFrom(key, s.first)
	}

	c := o.foldedCutter(s)
	if c.last == key.folded.last {
		o.events.feed(key.events.root, &c)
	} else if next, found := o.foldedAfter(slot); found {
		c.stopsBefore(next)
	}
	return c
}

// cutFrom finds the extent of the session that starts with a held event.
func (o *ruled) cutFrom(key *ruledKey, first order) cutter {
	e := o.events.find(&key.events, first)
	c := o.rules.startAt(&e)
	o.events.feed(key.events.root, &c)
	return c
}

// settle moves events between a session and the sessions after it, until the session is what the rules give.
func (o *ruled) settle(slot uint32, out *operator.Output) {
	s := o.sessions.At(slot)
	o.beginChange(slot)
	previous := o.tree.previous(o.keyOf(s).sessions, slot)
	if previous != 0 && o.sessions.At(previous).last.time == s.first.time {
		o.dividePanes(previous, slot)
	}

	o.absorbFolded(slot, out)
	c := o.cut(slot)
	var hasMoved bool // whether the boundary with the next session is new
	if c.last.before(s.last) {
		o.splitAfter(slot, c.last, out)
		hasMoved = true
	} else {
		hasMoved = o.takeThrough(slot, c.last, out)
	}

	s.extent = c.extent
	o.setSplitValues(s, c.splitValues)
	o.setUnsettled(s, false)
	o.endChange(slot)
	o.updateNext(slot, hasMoved)
	out.Weight += operator.SlotOverhead
}

func (o *ruled) setSplitValues(s *ruledSession, splitValues string) {
	if o.Keys.Get(s.splitValues) != splitValues {
		o.Keys.Free(s.splitValues)
		s.splitValues = o.Keys.Put(splitValues)
	}
}

// settleThrough settles a session and the sessions after it, as far as they start at or before an order.
func (o *ruled) settleThrough(slot uint32, through order, out *operator.Output) {
	for ; slot != 0; slot = o.nextSession(slot) {
		s := o.sessions.At(slot)
		if o.keyOf(s).unsettledCount == 0 || through.before(s.first) {
			return
		}
		if s.isUnsettled {
			o.settle(slot, out)
		}
	}
}

// numberAfter returns the number of a session that follows the session in a slot, or else the key's expired session.
func (o *ruled) numberAfter(previous uint32, s *ruledSession) uint32 {
	if previous == 0 {
		return uint32(o.keyOf(s).expiredID().NextNumber(s.first.time))
	}
	return uint32(o.sessions.At(previous).id().NextNumber(s.first.time))
}

// updateNext gives the session after a settled session its number and its panes.
func (o *ruled) updateNext(slot uint32, hasMoved bool) {
	next := o.nextSession(slot)
	if next == 0 {
		return
	}
	n := o.sessions.At(next)
	if number := o.numberAfter(slot, n); number != n.number && n.storage == allHeld {
		o.beginChange(next)
		n.number = number
		o.unsettle(next)
	}
	if hasMoved || o.sessions.At(slot).last.time == n.first.time {
		o.dividePanes(slot, next)
	}
}

// takeThrough gives a session the events that follow it, through the given one. It reports whether
// that has taken only some of a session's events.
func (o *ruled) takeThrough(slot uint32, last order, out *operator.Output) (hasCut bool) {
	s := o.sessions.At(slot)
	for s.last.before(last) {
		next := o.nextSession(slot)
		n := o.sessions.At(next)
		if !last.before(n.last) {
			o.absorb(slot, next, out)
			continue
		}

		if s.storage == allFolded {
			o.beginHolding(slot, out)
		}
		o.discardAccumulators(slot, out)
		o.discardAccumulators(next, out)
		o.beginChange(next)
		oldStart := n.first.time
		n.first = o.events.after(&o.keyOf(s).events, last)
		if n.first.time != oldStart {
			o.joinTied(next, out)
		}
		o.unsettle(next)
		return true
	}
	return false
}

// splitAfter makes an unsettled session of the events that a session has after the given one.
func (o *ruled) splitAfter(slot uint32, last order, out *operator.Output) {
	s := o.sessions.At(slot)
	key := o.keyOf(s)
	o.discardAccumulators(slot, out)
	if s.storage == partlyFolded && last == key.folded.last {
		o.Accumulators.Merge(slot, key.foldedSlot)
		s.needsRebuild = false
		o.endFolding(s)
	}

	rest := o.addSession(s.key, o.events.after(&key.events, last), o.Phase(slot))
	r := o.sessions.At(rest)
	r.extent = s.extent
	r.needsRebuild = true
	r.owesPane = s.owesPane
	o.markRevised(rest)
	o.joinTied(rest, out)
	o.unsettle(rest)
}

// joinTied merges a session that has a new start with the next session, if that has the same start.
// The sessions with one start then grow in number only from the front, one settling at a time. So
// a pane is always with the session that has its _id, or with the session next to that one.
func (o *ruled) joinTied(slot uint32, out *operator.Output) {
	next := o.nextSession(slot)
	if next != 0 && o.sessions.At(next).first.time == o.sessions.At(slot).first.time {
		o.absorb(slot, next, out)
	}
}

// absorb moves all that the next session has into a session whose change has begun.
func (o *ruled) absorb(slot, next uint32, out *operator.Output) {
	s := o.sessions.At(slot)
	n := o.sessions.At(next)
	key := o.keyOf(s)
	o.Accumulate(out)

	if s.storage == allFolded && n.storage == allHeld {
		o.beginHolding(slot, out)
	} else if s.storage == allFolded && n.storage == partlyFolded {
		o.Accumulators.Include(key.foldedSlot, slot)
		key.folded.counted += s.counted
		s.storage = partlyFolded
		o.markKeyChanged(s.key)
	}

	if s.needsRebuild || n.needsRebuild {
		o.discardAccumulators(slot, out)
	} else {
		o.UnsavedBytes += o.Accumulators.Size(next)
		o.Accumulators.Merge(slot, next)
	}
	if o.Phase(next) == operator.Open {
		o.reopen(slot)
	}
	s.concat(&n.tally)
	o.panes.merge(slot, next)
	o.lastEnd.withdraw(o.leastClosingTime(n))
	o.removeSession(next)
}

// discardAccumulators empties the accumulators of a session that is being cut.
func (o *ruled) discardAccumulators(slot uint32, out *operator.Output) {
	o.Accumulate(out)
	o.Accumulators.Clear(slot)
	o.sessions.At(slot).needsRebuild = true
}

// completeAccumulators makes a session's accumulators have all its events.
func (o *ruled) completeAccumulators(slot uint32, out *operator.Output) {
	o.Accumulate(out)
	s := o.sessions.At(slot)
	if !s.needsRebuild {
		return
	}
	o.accumulateAnew(o.keyOf(s), s.first, s.last, slot)
	s.needsRebuild = false
	o.markSessionChanged(slot)
	o.UnsavedBytes += o.Accumulators.Size(slot)
}

// accumulateAnew fills a slot with the events of a session that is not all folded.
func (o *ruled) accumulateAnew(key *ruledKey, first, last order, into uint32) {
	o.Accumulators.Clear(into) // a migration may have left marks
	if !key.folded.last.before(first) {
		o.Accumulators.Include(into, key.foldedSlot)
	}
	o.events.accumulate(&key.events, first, last, into)
}

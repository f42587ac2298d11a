package session

import (
	"cmp"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
)

// arrival is an event on its way into a session.
type arrival struct {
	event
	row      reorder.Row
	key      uint32
	isFolded bool // whether the event goes only to accumulators
}

// receive takes a row of the loaded batch, or reports it as refused and returns false.
func (o *ruled) receive(in *operator.Events, row, keyHash uint32, out *operator.Output) bool {
	var a arrival
	a.row = reorder.Row{
		Time:     in.Times[row],
		Position: in.Positions[row],
		Columns:  in.Values,
		Index:    int(row),
	}
	o.rules.readEvent(&a.event, a.row, &o.splitBuffer)

	entry := o.Index.Find(keyHash, in.Keys.EncodedKey(int(row)))
	a.key = entry.Slot
	key := o.keys.At(a.key)
	a.serial = key.events.nextSerial
	if a.time < o.Watermark() {
		lateFrom, isLate := o.judgeByLingering(key, &a.event, out)
		if !isLate {
			lateFrom, isLate = o.judge(key, &a.event)
		}
		if isLate {
			o.RefuseLate(row, lateFrom, out)
			return false
		}
	}

	if key.sessions == 0 {
		storedKey := in.Keys.Stored(int(row))
		if a.key == 0 {
			a.key = o.addKey(entry, keyHash, storedKey)
		} else { // the key's parts may have come as other kinds of value this time
			o.Keys.Free(key.stored)
			key.stored = o.Keys.Put(storedKey)
		}
		o.markKeyChanged(a.key)
	}

	o.arrivalWatermark = o.Watermark()
	if !o.makeRoom(&a, out) {
		out.Excess = append(out.Excess, row)
		return false
	}
	o.add(&a, out)
	return true
}

// judge applies the rules of lateness to an event behind the watermark. For a late event it returns
// the lowest expiry at which the event is late. It makes an event inert that is too far behind.
func (o *ruled) judge(key *ruledKey, e *event) (lateFrom int64, isLate bool) {
	expiry := o.Expiry()
	lateFrom = e.time + min(e.gap, o.reach)
	isFolded := !key.folded.last.before(e.order)
	if e.time < o.upgradeExpiry {
		lateFrom = min(lateFrom, o.upgradeExpiry)
	}
	if lateFrom > expiry && e.time >= key.expiredClosedAt {
		return 0, false
	}

	before, after := o.tree.around(key.sessions, e.order)
	if closedAt := key.expiredClosedAt; before == 0 && e.time < closedAt && closedAt+o.reach > expiry {
		if key.expiredStart <= e.time {
			return closedAt, true
		}
		return min(lateFrom, closedAt), true
	}
	if lateFrom > expiry {
		return 0, false
	}

	// A held session ends after the expiry, so it covers the event if it starts in time.
	covering := o.sessions.At(cmp.Or(before, after))
	if key.sessions == 0 || covering.first.time > e.time {
		return lateFrom, true
	}

	isTooFarBehind := e.time+min(e.gap, o.reach) < expiry || (isFolded && e.time < o.upgradeExpiry)
	isHeldAsFirst := before == 0 && !isFolded && e.time >= expiry-o.reach
	if isTooFarBehind && !isHeldAsFirst {
		e.flags = inert
	}
	return 0, false
}

// add puts an accepted event into its key's log, unless it is folded, and into a session.
func (o *ruled) add(a *arrival, out *operator.Output) {
	key := o.keys.At(a.key)
	if !a.isFolded {
		o.hold(a)
	}
	slot := o.place(a, out)
	s := o.sessions.At(slot)

	// Settling must wait for the sessions before this one, except among folded events.
	if s.isUnsettled && (key.unsettledCount == 1 || a.isFolded) {
		o.settle(slot, out)
	} else if s.isUnsettled {
		o.schedule(slot)
	}

	row := uint32(a.row.Index)
	if a.isFolded && s.storage == partlyFolded {
		o.Assign(row, key.foldedSlot, key.stored, out)
	}
	if !s.needsRebuild && !s.last.before(a.order) {
		o.Assign(row, slot, key.stored, out)
	}
}

// hold copies an event into its key's log.
func (o *ruled) hold(a *arrival) {
	a.values = o.encodeValues(a.row)
	key := o.keys.At(a.key)
	isPlanned := o.isWorthFolding(key)
	o.UnsavedBytes += o.events.insert(&key.events, a.key, &a.event)
	if !isPlanned && o.isWorthFolding(key) {
		o.planFold(a.key, o.Watermark())
	}
}

// encodeValues returns a row's values as an event holds them. The text is valid until the next call.
func (o *ruled) encodeValues(row reorder.Row) string {
	o.valueBuffer = o.valueBuffer[:0]
	for i := range row.Columns {
		o.valueBuffer = wire.AppendMarked(o.valueBuffer, row.Columns[i].MarkedAt(row.Index))
	}
	return value.Borrow(o.valueBuffer)
}

// place gives an event to the session before it, to the session after it, or to a new session.
// It returns that session's slot, and leaves the session unsettled unless its extent is certain.
// The caller must settle or schedule an unsettled session.
func (o *ruled) place(a *arrival, out *operator.Output) uint32 {
	before, after := o.tree.around(o.keys.At(a.key).sessions, a.order)
	if a.isInert() {
		slot := cmp.Or(before, after)
		o.include(slot, a, out)
		o.endChange(slot)
		return slot
	}
	if before != 0 && o.joinEarlier(before, after, a, out) {
		return before
	}

	c := o.rules.startAt(&a.event)
	if after != 0 && o.leadsInto(&c, after) {
		o.include(after, a, out)
		s := o.sessions.At(after)
		s.first = a.order
		s.number = o.numberAfter(before, s)
		o.setUnsettled(s, true)
		return after
	}
	return o.startSession(before, a, &c)
}

// joinEarlier gives an event to the session that starts before it, unless the event certainly comes after that session.
func (o *ruled) joinEarlier(slot, next uint32, a *arrival, out *operator.Output) bool {
	s := o.sessions.At(slot)
	isInside := !s.last.before(a.order)
	switch {
	case isInside && !s.isUnsettled && o.changesNoCut(s, &a.event):
		o.include(slot, a, out)
		o.endChange(slot)
		return true
	case s.isUnsettled && !isInside && a.time >= s.gapEnd:
		return false
	case isInside || s.isUnsettled || s.reason.isCutByNext():
		o.include(slot, a, out)
		o.setUnsettled(s, true)
		return true
	}

	c := o.cutterOf(s)
	joins := c.offer(&a.event)
	switch {
	case joins:
		o.include(slot, a, out)
	case c.reason.isCutByNext():
		o.beginChange(slot)
	case s.end > max(a.time, s.last.time+1):
		// A change of the rules has cut the session, and has put off its end. A key's sessions must close in order.
		o.beginChange(slot)
		c.end = max(a.time, s.last.time+1)
	default:
		return false
	}

	s.extent = c.extent
	o.setSplitValues(s, c.splitValues)
	if joins && next != 0 && o.sessions.At(next).first.time < s.end {
		o.setUnsettled(s, true)
	} else {
		o.endChange(slot)
	}
	return joins
}

// changesNoCut reports whether an event among the events of a settled session leaves its extent as it is.
func (o *ruled) changesNoCut(s *ruledSession, e *event) bool {
	kept := o.Keys.Get(s.splitValues)
	if e.flags != 0 || o.rules.isFull(s.counted+1) || splits(kept, e.splitValues) {
		return false
	}
	if LearnSplitValues(kept, e.splitValues) != kept {
		return false
	}
	return o.rules.window.ComputedGap == nil || (e.time < s.gapStart && s.gapStart < e.time+e.gap)
}

// leadsInto reports whether the only event of a cutter must be given to the session that follows it.
// If not, it leaves the cutter with the extent of the event's own session.
func (o *ruled) leadsInto(c *cutter, next uint32) bool {
	s := o.sessions.At(next)
	switch {
	case s.first.time == c.start:
		return true // see joinTied
	case s.first.time >= c.end:
		return false
	case s.storage != allHeld:
		return !c.stopsBefore(o.foldedPartOf(s))
	}
	first := o.events.find(&o.keyOf(s).events, s.first)
	return c.offer(&first)
}

// startSession makes a session of one event, whose extent the cutter has. previous may be 0.
func (o *ruled) startSession(previous uint32, a *arrival, c *cutter) uint32 {
	slot := o.addSession(a.key, a.order, operator.Open)
	s := o.sessions.At(slot)
	s.extent = c.extent
	s.splitValues = o.Keys.Put(c.splitValues)
	s.number = o.numberAfter(previous, s)
	if a.isFolded {
		s.storage = allFolded
		o.keys.At(a.key).raiseFolded(a.order)
	}
	if o.closesAt(s) <= o.arrivalWatermark {
		o.markClosed(slot)
	}

	o.markRevised(slot)
	o.endChange(slot)
	if previous != 0 && o.sessions.At(previous).last.time == a.time {
		o.dividePanes(previous, slot)
	}
	return slot
}

// include begins a change of a session, and counts an event in the session's tally.
func (o *ruled) include(slot uint32, a *arrival, out *operator.Output) {
	o.beginChange(slot)
	s := o.sessions.At(slot)
	key := o.keyOf(s)
	switch {
	case s.storage == allFolded && a.isFolded:
		key.raiseFolded(a.order)
	case s.storage == allFolded:
		o.beginHolding(slot, out)
	case a.isFolded:
		if s.storage == allHeld {
			o.beginFolding(s)
		}
		key.folded.add(&a.event)
		o.markKeyChanged(a.key)
	}
	s.add(&a.event)
}

package session

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Each session has a timer, and so has each key that has events to fold or nothing left. A timer
// is moved only to an earlier time. A timer that fires too early is set again.

const noTimer = math.MaxInt64

// lastEnd is the highest leastClosingTime of any session.
type lastEnd struct {
	time    int64
	isKnown bool // if not, time is too high
}

func (l *lastEnd) include(t int64) {
	if t >= l.time {
		l.time = t
		l.isKnown = true
	}
}

func (l *lastEnd) withdraw(t int64) {
	if t >= l.time {
		l.isKnown = false
	}
}

// Horizon scans the sessions only if the last of them has been cut short, and none has taken its place.
func (o *ruled) Horizon() operator.Horizon {
	if !o.lastEnd.isKnown {
		o.lastEnd = lastEnd{time: operator.NoWatermark, isKnown: true}
		for slot := uint32(1); slot < o.Slots; slot++ {
			if o.Phase(slot) != operator.Free {
				o.lastEnd.include(o.leastClosingTime(o.sessions.At(slot)))
			}
		}
	}
	return o.HorizonOf(o.Size(), o.lastEnd.time)
}

// OutputWatermark allows for a session that closes a microsecond after its end, which is after its result's time.
func (o *ruled) OutputWatermark() int64 {
	lag := OutputLag(o.rules.window, o.spec.InOrder)
	return min(operator.Shift(o.Watermark(), -lag), o.timers.next-2)
}

// closesAt returns the watermark at which a settled session closes. That is its end, unless an event
// at that very time could still join the session, or the session before it.
func (o *ruled) closesAt(s *ruledSession) int64 {
	if s.reason.isCutByNext() && (o.spec.Interleaved || s.end == s.first.time) {
		return s.end + 1
	}
	return s.end
}

// leastClosingTime returns a watermark that is needed to close the session of a slot's last event.
func (o *ruled) leastClosingTime(s *ruledSession) int64 {
	if s.isUnsettled {
		return s.last.time + 1
	}
	return o.closesAt(s)
}

// due returns the watermark at which a session is next settled, emitted or freed.
func (o *ruled) due(slot uint32) int64 {
	s := o.sessions.At(slot)
	switch {
	case s.isUnsettled:
		return s.first.time + 1 // no session closes earlier
	case s.owesPane || o.isOpen(slot, s):
		return o.closesAt(s)
	default:
		return o.expiresAt(o.closesAt(s))
	}
}

// expiresAt returns the watermark at which the expiry reaches a time. Unlike Clock.ExpiresAt, it
// gives timers the same order after a restore, and that order decides when events are folded.
func (o *ruled) expiresAt(t int64) int64 {
	if t <= o.Expiry() {
		return min(t+o.Lateness, o.Watermark()) // the lateness may have been raised
	}
	return t + o.Lateness
}

// keyDue returns the watermark at which a key folds its events or is forgotten, or noTimer.
func (o *ruled) keyDue(key *ruledKey) int64 {
	switch {
	case o.isWorthFolding(key):
		return key.foldDue
	case key.sessions != 0, o.Flushing() && key.expiredClosedAt+o.reach > o.LastingExpiry():
		return noTimer
	default:
		return o.expiresAt(key.expiredClosedAt + o.reach)
	}
}

// schedule makes a session's timer fire in time. It follows every change of the session.
func (o *ruled) schedule(slot uint32) {
	s := o.sessions.At(slot)
	o.lastEnd.include(o.leastClosingTime(s))
	o.timers.set(sessionTimer(slot), o.due(slot), &s.timerDue)
}

func (o *ruled) scheduleKey(slot uint32) {
	key := o.keys.At(slot)
	o.timers.set(keyTimer(slot), o.keyDue(key), &key.timerDue)
}

// Unpark implements operator.Parker.
func (o *ruled) Unpark(timer slab.Timer) { o.setAgain(timerID(timer.Slot)) }

// setAgain sets the timer of a session or a key, unless that has been freed.
func (o *ruled) setAgain(id timerID) {
	switch slot := id.slot(); {
	case id.isOfKey() && o.isKeyInUse(slot):
		o.scheduleKey(slot)
	case !id.isOfKey() && o.Phase(slot) != operator.Free:
		o.schedule(slot)
	}
}

// timerBefore orders the timers that are due together: those of sessions first, by key and then by time.
func (o *ruled) timerBefore(a, b timerID) bool {
	if a.isOfKey() || b.isOfKey() {
		return !a.isOfKey()
	}
	first := o.sessions.At(a.slot())
	second := o.sessions.At(b.slot())
	if first.key == second.key {
		return first.first.before(second.first)
	}
	return o.encodedKey(first.key) < o.encodedKey(second.key)
}

// dueOf returns the record of when a timer is due.
func (o *ruled) dueOf(id timerID) *int64 {
	if id.isOfKey() {
		return &o.keys.At(id.slot()).timerDue
	}
	return &o.sessions.At(id.slot()).timerDue
}

func (o *ruled) Due() int64 { return o.timers.next }

func (o *ruled) timerDue() bool { return o.timers.next <= o.Watermark() }

// fireTimers acts on the timers that the watermark has reached. It reports false if
// out filled up with some timers still due.
func (o *ruled) fireTimers(out *operator.Output) bool {
	t := &o.timers
	for ; o.timerDue(); t.findNext() {
		switch {
		case out.Full():
			return false
		case t.near.Earliest() <= o.Watermark():
			o.onTimer(t.near.Pop(), out)
		case t.starts.Earliest() <= o.Watermark():
			o.openNextBucket()
		}
	}
	return true
}

// openNextBucket sets the timers of the earliest bucket again. Those of sessions that have been
// extended meanwhile may go to a later bucket.
func (o *ruled) openNextBucket() {
	entries := o.timers.openBucket()
	o.prefetchOwners(entries)

	// A timer may have several entries with one time, so all are unset before any is set again.
	timers := entries[:0]
	for _, entry := range entries {
		if due := o.dueOf(timerID(entry.Slot)); *due == entry.Due {
			*due = noTimer
			timers = append(timers, entry)
		}
	}
	for _, timer := range timers {
		o.setAgain(timerID(timer.Slot))
	}
	o.prefetchNear()
}

func (o *ruled) onTimer(timer slab.Timer, out *operator.Output) {
	id := timerID(timer.Slot)
	*o.dueOf(id) = noTimer
	if id.isOfKey() {
		o.onKeyTimer(id.slot(), timer, out)
	} else {
		o.onSessionTimer(id.slot(), timer, out)
	}
}

func (o *ruled) parks(key uint32, timer slab.Timer) bool {
	return o.Parking != nil && o.Parking.Park(o.encodedKey(key), timer)
}

func (o *ruled) isKeyInUse(slot uint32) bool {
	key := o.keys.At(slot)
	return key.sessions != 0 || key.expiredClosedAt != operator.NoWatermark
}

func (o *ruled) onSessionTimer(slot uint32, timer slab.Timer, out *operator.Output) {
	s := o.sessions.At(slot)
	switch {
	case o.due(slot) > timer.Due:
		o.schedule(slot)
	case o.parks(s.key, timer):
	case s.isUnsettled:
		o.settle(slot, out)
	case s.owesPane || o.Phase(slot) == operator.Open:
		o.close(slot, out)
	default:
		o.expireThrough(slot, out)
	}
}

// close emits the pane of a session that ends at or before the watermark.
func (o *ruled) close(slot uint32, out *operator.Output) {
	s := o.sessions.At(slot)
	timing := operator.OnTimePane
	if s.owesPane {
		timing = operator.LatePane
	}
	o.emit(slot, timing, out)
	o.markClosed(slot)
	s.owesPane = false

	if o.Lateness == 0 {
		o.expireThrough(slot, out)
	} else {
		o.schedule(slot)
	}
}

// expireThrough frees a session. The sessions before it are gone already, unless a checkpoint was corrupt.
func (o *ruled) expireThrough(slot uint32, out *operator.Output) {
	keySlot := o.sessions.At(slot).key
	key := o.keys.At(keySlot)
	o.Accumulate(out)
	for o.Phase(slot) != operator.Free {
		o.expire(o.tree.earliest(key.sessions))
		out.Weight += operator.SlotOverhead
	}

	if !o.isKeyInUse(keySlot) {
		o.forgetKey(keySlot)
		return
	}
	if key.sessions == 0 {
		key.events.hasOverflowed = false
	}
	o.markKeyChanged(keySlot)
	o.scheduleKey(keySlot)
}

// expire frees a key's first session.
func (o *ruled) expire(slot uint32) {
	s := o.sessions.At(slot)
	key := o.keyOf(s)
	if !o.Flushing() {
		key.expiredStart = s.first.time
		key.expiredClosedAt = o.closesAt(s)
		key.expiredNumber = s.number
	}
	if key.sessionCount == 1 {
		o.events.clear(&key.events)
	} else {
		o.events.drop(&key.events, s.last, nil)
	}
	o.endFolding(s)
	o.removeSession(slot)
}

func (o *ruled) onKeyTimer(slot uint32, timer slab.Timer, out *operator.Output) {
	key := o.keys.At(slot)
	switch {
	case o.keyDue(key) > timer.Due:
		o.scheduleKey(slot)
	case o.parks(slot, timer):
	case key.sessions == 0:
		o.forgetKey(slot)
	default:
		o.foldWhenDue(slot, timer.Due, out)
		out.Weight += operator.SlotOverhead
	}
}

package session

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/operator"
)

// keyLimits bounds what one key holds.
type keyLimits struct {
	// These apply only in a first stage. events also bounds the sessions, since each event can be one.
	events int32
	bytes  uint32
	// unfoldedBytes is what a key may hold without a timer to fold it. Folding so little would free
	// no memory, since the key would keep its buffer, and would need more accumulators.
	unfoldedBytes uint32
}

var defaultLimits = keyLimits{
	events:        operator.MaxHeldEvents,
	bytes:         operator.MaxHeldBytes,
	unfoldedBytes: maxSpareBytes,
}

func (o *ruled) isWorthFolding(key *ruledKey) bool { return key.events.bytes > o.limits.unfoldedBytes }

// cutsFrom returns a time before which no straggler can make a cut among a key's events, from an expiry on.
func (o *ruled) cutsFrom(key *ruledKey, expiry int64) int64 {
	if expiry == operator.NoWatermark {
		return operator.NoWatermark
	}
	oldestStraggler := expiry - o.reach
	if o.rules.window.CutsAtEvents() {
		return oldestStraggler
	}

	from := int64(math.MaxInt64)
	if o.rules.window.ComputedGap != nil {
		from = expiry // a straggler's gap ends no earlier, unless the straggler is inert
	}
	if o.rules.maxDuration > 0 {
		earliestStart := oldestStraggler
		if key.sessions != 0 {
			earliestStart = min(earliestStart, o.sessions.At(o.tree.earliest(key.sessions)).first.time)
		}
		from = min(from, earliestStart+o.rules.maxDuration)
	}
	return max(from, oldestStraggler)
}

// makeRoom decides whether an event is folded or held, and reports false if its key can take it in neither way.
func (o *ruled) makeRoom(a *arrival, out *operator.Output) bool {
	key := o.keys.At(a.key)
	a.isFolded = !key.folded.last.before(a.order)
	if a.isFolded {
		return !key.events.hasOverflowed || a.isInert() || o.joinsFolded(key, &a.event, out)
	}

	if from := o.foldsOnArrival(a.key); a.time < from {
		o.fold(a.key, lastBefore(from), out)
		a.isFolded = true
		return true
	}
	if o.spec.InOrder {
		return true // the rows of a later stage are results, which must not be lost
	}

	for key.events.count >= o.limits.events || key.events.bytes >= o.limits.bytes {
		if !o.foldEarly(a, out) {
			return false
		}
	}
	return key.sessionCount < o.limits.events
}

// foldsOnArrival returns the time below which a key's events are not held in the first place.
func (o *ruled) foldsOnArrival(key uint32) int64 {
	expiry := o.Expiry()
	if o.Parking != nil {
		expiry = o.Parking.Limit(o.encodedKey(key), expiry)
	}
	if o.rules.window.ComputedGap != nil {
		// A session would otherwise go back and forth between all folded and partly folded.
		return operator.Shift(expiry, -o.reach)
	}
	return o.cutsFrom(o.keys.At(key), expiry)
}

// foldEarly folds the oldest block of a key that is at its limit, although a straggler could still
// cut there. It folds only events that are older than the arriving one, and reports false if there
// are none. So a key whose clock moves loses nothing but such stragglers.
func (o *ruled) foldEarly(a *arrival, out *operator.Output) bool {
	key := o.keys.At(a.key)
	oldest := o.events.oldest(&key.events)
	if oldest.first.time >= a.time {
		return false
	}
	through := earlier(oldest.last, lastBefore(a.time))

	from := o.tree.earliest(key.sessions)
	if key.events.hasOverflowed { // the folded sessions are settled already
		from, _ = o.tree.around(key.sessions, oldest.first)
	}
	o.settleThrough(from, through, out)
	key.events.hasOverflowed = true
	o.fold(a.key, through, out)
	return true
}

// joinsFolded reports whether an event among events that were folded early leaves their cuts as they are.
func (o *ruled) joinsFolded(key *ruledKey, e *event, out *operator.Output) bool {
	slot, _ := o.tree.around(key.sessions, e.order)
	if slot == 0 {
		return false
	}
	s := o.sessions.At(slot)
	if s.isUnsettled {
		o.settle(slot, out)
	}
	return !s.last.before(e.order) && o.changesNoCut(s, e)
}

// planFold sets the time at which a key next folds its events. That is half a gap later than it
// could be, so that many sessions expire first, and others fold many events at once.
func (o *ruled) planFold(slot uint32, now int64) {
	key := o.keys.At(slot)
	foldable := o.events.oldest(&key.events).first.time + o.Lateness
	if o.rules.window.CutsAtEvents() {
		foldable += o.reach
	}
	key.foldDue = max(foldable, now) + o.rules.window.Reach().Microseconds()/2 + 1
	o.markKeyChanged(slot)
	o.scheduleKey(slot)
}

// foldWhenDue acts on the timer of a key that holds events. It goes by the timer's time and
// not by the watermark, so that the outcome does not depend on the watermark's steps.
func (o *ruled) foldWhenDue(slot uint32, now int64, out *operator.Output) {
	key := o.keys.At(slot)
	o.fold(slot, lastBefore(o.cutsFrom(key, now-o.Lateness)), out)
	if o.isWorthFolding(key) {
		o.planFold(slot, now)
	}
}

// fold drops a key's held events up to and including an order, and keeps what a later cut needs of them.
func (o *ruled) fold(keySlot uint32, through order, out *operator.Output) {
	key := o.keys.At(keySlot)
	for key.events.count > 0 {
		oldest := o.events.oldest(&key.events).first
		if through.before(oldest) {
			return
		}
		slot, _ := o.tree.around(key.sessions, oldest)
		o.foldSession(slot, through, out)
	}
}

// foldSession folds events of the session that has its key's oldest held event.
func (o *ruled) foldSession(slot uint32, through order, out *operator.Output) {
	s := o.sessions.At(slot)
	key := o.keyOf(s)
	o.markSessionChanged(slot)
	o.markKeyChanged(s.key)

	if !through.before(s.last) {
		o.completeAccumulators(slot, out)
		if s.storage == allHeld {
			key.folded = tally{}
		}
		o.events.drop(&key.events, s.last, key.folded.add)
		s.tally = key.folded
		o.endFolding(s)
		return
	}

	o.Accumulate(out)
	if s.storage == allHeld {
		o.beginFolding(s)
	}
	o.events.drop(&key.events, through, func(e *event) {
		key.folded.add(e)
		o.events.accumulator.add(e, key.foldedSlot)
	})
	o.events.accumulator.flush()
	o.UnsavedBytes += o.Accumulators.ChangedSize(key.foldedSlot)
}

// beginFolding makes a session whose events are all held partly folded. The caller must then fold an event.
func (o *ruled) beginFolding(s *ruledSession) {
	key := o.keyOf(s)
	key.folded = tally{}
	key.foldedSlot = o.Allocate()
	s.storage = partlyFolded
}

// beginHolding makes a session whose events are all folded partly folded. The caller must then give it a held event.
func (o *ruled) beginHolding(slot uint32, out *operator.Output) {
	s := o.sessions.At(slot)
	key := o.keyOf(s)
	o.Accumulate(out)
	o.beginFolding(s)
	key.folded = s.tally
	o.Accumulators.Include(key.foldedSlot, slot)
	o.markKeyChanged(s.key)
}

// endFolding follows the loss of a session's last held event. There must be no pending rows.
func (o *ruled) endFolding(s *ruledSession) {
	if s.storage == partlyFolded {
		key := o.keyOf(s)
		o.Release(key.foldedSlot)
		key.foldedSlot = 0
		o.markKeyChanged(s.key)
	}
	s.storage = allFolded
}

// raiseFolded notes an event of a session whose events are all folded.
func (k *ruledKey) raiseFolded(o order) {
	if k.folded.last.before(o) {
		k.folded.last = o
	}
}

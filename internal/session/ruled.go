package session

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// ruled is the operator for a window with rules or a computed gap.
//
// Like the plain operator, it adds each event to a session's accumulators at once. It also
// holds the event for as long as a straggler could cut the session there. After that the
// event is folded: only accumulators have it. A key's folded events come before its held ones.
//
// A key's sessions divide its events into consecutive runs. A session is settled if its run is
// what the rules give for a session that starts with the run's first event. A straggler may
// unsettle a session, and settling a session may unsettle the next. That chain is followed only
// as far as the watermark, so the order of arrival does not add to the work. With no backlog:
//   - every session that starts before the watermark is settled;
//   - a session has a slot until the expiry reaches its end, and is open until the watermark does;
//   - a key is remembered for as long as a straggler could fall before its last expired session's end.
type ruled struct {
	operator.Table // its Index leads to keys, and its slots in use are sessions
	spec           operator.Spec
	rules          Rules
	// reach is the furthest behind the expiry that an event can trigger a rule or start a session.
	reach  int64
	limits keyLimits

	sessions slab.Array[ruledSession] // by slot
	tree     treaps                   // of sessions
	panes    paneHistories
	timers   calendar // of sessions and of keys
	lastEnd  lastEnd

	keys        slab.Array[ruledKey] // the key in slot 0 has nothing
	keyPool     slab.Pool
	changedKeys slab.Bitset
	savedKeys   slab.Bitset // the keys that a checkpoint has had
	events      eventStore

	// arrivalWatermark is the watermark when the last event was taken. The sessions that the event
	// changes are open or closed by this watermark, even if a backlog delays the work.
	arrivalWatermark int64
	// upgradeExpiry is the expiry of a checkpoint in the older layout, or NoWatermark. That layout
	// has neither the events nor the expired sessions from before its expiry. It also serves as remains.lateBefore.
	upgradeExpiry int64
	// lastClosedEnd is the highest end that a session has had on closing. Only a joined state has it above the watermark.
	lastClosedEnd int64

	names   operator.Names // of sessions
	sweep   ruledSweep
	restore *ruledRestore // nil unless a restore is in progress

	comingKeys               [32]uint32 // a ring, by row, of the keys that the coming rows probably have
	splitBuffer, valueBuffer []byte
}

// storage says which of a session's events are held. Checkpoints store the numbers.
type storage uint8

const (
	allHeld      storage = iota
	partlyFolded         // at most one of a key's sessions; ruledKey has the folded part
	allFolded
)

// ruledSession is one session, [first.time, end). It fills two cache lines.
type ruledSession struct {
	treapNode
	extent             // unless the session is settled, only its last event is certain
	timerDue    int64  // noTimer if the session has no timer
	number      uint32 // counts the key's earlier sessions with this start
	key         uint32
	splitValues slab.Ref // see Rules.AppendSplitValues
	storage     storage

	isUnsettled bool
	// needsRebuild says that the session has been cut, and that its accumulators are empty. They
	// are filled again when they are needed. It is never set if all events are folded.
	needsRebuild bool
	owesPane     bool // whether the session is closed, and has changed since its last pane
}

// ruledKey is what the sessions of one key share. It fills two cache lines, and most events need only the first.
type ruledKey struct {
	stored   slab.Ref
	sessions uint32 // the root of their tree
	events   eventLog

	sessionCount, unsettledCount int32
	// folded.last is the last folded event. The rest of folded, and the accumulators in
	// foldedSlot, describe the folded events of the session that is partly folded.
	folded     tally
	foldedSlot uint32 // 0 if no session is partly folded

	// These describe the last expired session. The times are NoWatermark if there is none.
	expiredNumber                 uint32
	expiredStart, expiredClosedAt int64

	foldDue  int64 // the watermark at which held events are next folded
	timerDue int64 // noTimer if the key has no timer
}

// emptyKey is a key that has had no event.
var emptyKey = ruledKey{
	folded:          tally{last: beforeAll},
	timerDue:        noTimer,
	expiredStart:    operator.NoWatermark,
	expiredClosedAt: operator.NoWatermark,
}

func newRuled(window windowspec.Session, spec operator.Spec) *ruled {
	o := &ruled{
		Table:            operator.NewTable(spec),
		spec:             spec,
		rules:            NewRules(window),
		limits:           defaultLimits,
		lastEnd:          lastEnd{time: operator.NoWatermark, isKnown: true},
		arrivalWatermark: operator.NoWatermark,
		upgradeExpiry:    operator.NoWatermark,
		lastClosedEnd:    operator.NoWatermark,
	}
	if !spec.InOrder {
		o.reach = window.Reach().Microseconds()
	}

	o.Index = slab.NewIndex(o.encodedKey)
	o.tree = func(slot uint32) *treapNode { return &o.sessions.At(slot).treapNode }
	o.timers = o.newCalendar()
	o.events.init(&o.Table, spec)

	o.sessions.Grow(o.Slots)
	o.keys.Grow(1)
	*o.keys.At(0) = emptyKey
	return o
}

// encodedKey takes the slot of a key.
func (o *ruled) encodedKey(key uint32) string {
	return o.Layout.EncodedKey(o.Keys.Get(o.keys.At(key).stored))
}

func (o *ruled) keyOf(s *ruledSession) *ruledKey { return o.keys.At(s.key) }

func (o *ruled) Backlog() bool { return o.timerDue() || o.Panes.EarlyDue }

func (o *ruled) Apply(in *operator.Events, out *operator.Output) (rows int) {
	o.Load(in, out)
	rows = o.applyRows(in, out)
	if rows == len(in.Times) {
		o.Raise(in.Watermarks[rows])
		if o.fireTimers(out) {
			o.Panes.EmitEarly(out, func(slot uint32) { o.emitEarly(slot, out) })
		}
	}
	o.Accumulate(out)
	return rows
}

// applyRows returns the number of rows that it has dealt with before out filled up.
func (o *ruled) applyRows(in *operator.Events, out *operator.Output) int {
	out.HashKeys(in)
	for i := -4 * slab.Stride; i < 0; i++ {
		o.prefetchAfter(i, out)
	}

	for i, row := range in.Rows {
		o.prefetchAfter(i, out)
		o.Raise(in.Watermarks[row])
		if o.timerDue() && !o.fireTimers(out) {
			return int(row)
		}
		if out.Full() {
			return int(row)
		}
		if in.Admits(row, &o.Clock) && o.receive(in, row, out.Hashes[i], out) {
			in.Accepted(row, &o.Clock)
		}
	}
	return len(in.Times)
}

// addKey enters a key in the Index. entry is the empty entry where the key belongs.
func (o *ruled) addKey(entry *slab.Entry, keyHash uint32, storedKey string) uint32 {
	slot := o.keyPool.Take()
	o.keys.Grow(slot + 1)
	o.changedKeys.Grow(slot + 1)
	o.savedKeys.Grow(slot + 1)

	key := o.keys.At(slot)
	*key = emptyKey
	key.stored = o.Keys.Put(storedKey)
	o.Index.Add(entry, slab.Entry{Hash: keyHash, Slot: slot})
	return slot
}

// findOrAddKey returns the slot of a stored key.
func (o *ruled) findOrAddKey(storedKey string) uint32 {
	encodedKey := o.Layout.EncodedKey(storedKey)
	keyHash := slab.Hash(encodedKey)
	entry := o.Index.Find(keyHash, encodedKey)
	if entry.Slot != 0 {
		return entry.Slot
	}
	return o.addKey(entry, keyHash, storedKey)
}

// forgetKey frees a key that has no session.
func (o *ruled) forgetKey(slot uint32) {
	o.timers.cancel(keyTimer(slot), &o.keys.At(slot).timerDue)
	o.Index.Remove(slot)
	if o.savedKeys.Take(slot) {
		o.UnsavedBytes += o.Removals.Add(operator.KeyRemoved, o.Keys.Get(o.keys.At(slot).stored))
	}
	o.Keys.Free(o.keys.At(slot).stored)
	*o.keys.At(slot) = emptyKey
	o.changedKeys.Remove(slot)
	o.keyPool.Recycle(slot)
}

// addSession gives a key a session with no timer, and returns the session's slot.
func (o *ruled) addSession(key uint32, first order, phase operator.Phase) uint32 {
	slot := o.Allocate()
	o.sessions.Grow(o.Slots)
	o.SetPhase(slot, phase)
	*o.sessions.At(slot) = ruledSession{
		treapNode: treapNode{first: first},
		key:       key,
	}
	o.register(slot)
	return slot
}

// register enters a session with no timer in its key's tree.
func (o *ruled) register(slot uint32) {
	s := o.sessions.At(slot)
	s.priority = priority(slot)
	s.timerDue = noTimer

	key := o.keyOf(s)
	key.sessions = o.tree.insert(key.sessions, slot)
	key.sessionCount++
	if s.isUnsettled {
		key.unsettledCount++
	}
}

// removeSession frees a session, which must have no pending rows.
func (o *ruled) removeSession(slot uint32) {
	s := o.sessions.At(slot)
	o.setUnsettled(s, false)
	o.timers.cancel(sessionTimer(slot), &s.timerDue)
	key := o.keyOf(s)
	key.sessions = o.tree.remove(key.sessions, slot)
	key.sessionCount--

	if name := o.names.Forget(slot); name != 0 {
		o.UnsavedBytes += o.Removals.Add(operator.WindowRemoved, o.Keys.Get(key.stored), name)
	}
	o.clearSession(slot)
	o.Release(slot)
}

// clearSession empties the operator's own part of a slot.
func (o *ruled) clearSession(slot uint32) {
	o.sessions.Grow(o.Slots)
	o.Keys.Free(o.sessions.At(slot).splitValues)
	*o.sessions.At(slot) = ruledSession{timerDue: noTimer}
	o.panes.set(slot, nil)
}

// slotOfKey returns the slot of a key, or 0.
func (o *ruled) slotOfKey(encodedKey string) uint32 {
	return o.Index.Find(slab.Hash(encodedKey), encodedKey).Slot
}

func (o *ruled) Erase(encodedKey string, out *operator.Output) {
	keySlot := o.slotOfKey(encodedKey)
	if keySlot == 0 {
		return
	}
	o.Accumulate(out)
	key := o.keys.At(keySlot)
	for key.sessions != 0 {
		slot := o.tree.earliest(key.sessions)
		o.AppendErased(o.result(slot), o.withdrawal(slot), o.Phase(slot) == operator.Open, out)
		o.lastEnd.withdraw(o.leastClosingTime(o.sessions.At(slot)))
		o.removeSession(slot)
	}
	o.dropKey(keySlot)
}

// dropKey frees a key that has no session, with any events that it still has.
func (o *ruled) dropKey(slot uint32) {
	key := o.keys.At(slot)
	o.events.clear(&key.events)
	if key.foldedSlot != 0 {
		o.Release(key.foldedSlot)
	}
	o.forgetKey(slot)
}

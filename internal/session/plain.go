package session

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// node is one session of the plain operator, [start, end). It starts the tuple of its slot.
type node struct {
	start, end int64
	key        slab.Ref // shared by all the key's sessions
	branch     uint32   // where branches has the node's children in the key's tree, or 0 if it has none
}

// plain is the operator for a fixed gap and no rules. It keeps accumulators, not
// events. Sessions close in the order of their ends, and then of their keys.
//
// The Index leads from a key to the root of the key's tree. With no backlog:
//   - a key's sessions never overlap, and none is shorter than the gap, unless it closed under another window;
//   - a session has a slot while its end is above the expiry, and is open while
//     its end is above the watermark;
//   - an expired session keeps its key and bounds for as long as an event could overlap it.
type plain struct {
	operator.Table
	gap     int64 // in microseconds
	lastEnd int64 // the highest end of any session

	nodes           slab.Field[node]
	branches        branches
	timers          timers
	expiredSessions expiredSessions
}

func newPlain(window windowspec.Session, spec operator.Spec) *plain {
	table, nodes := operator.NewTableOf(spec, func(n *node) slab.Ref { return n.key })
	o := &plain{
		Table:   table,
		nodes:   nodes,
		gap:     window.Gap.Microseconds(),
		lastEnd: operator.NoWatermark,
	}
	o.Index = slab.NewIndex(o.encodedKey)
	o.expiredSessions.index = slab.NewIndex(o.expiredSessionKey)
	o.timers = newTimers(o.gap, o.keyBefore)
	return o
}

func (o *plain) encodedKey(slot uint32) string {
	return o.Layout.EncodedKey(o.KeyIn(slot, o.nodes.At(slot).key))
}

func (o *plain) Due() int64 { return o.timers.next }

func (o *plain) Horizon() operator.Horizon { return o.HorizonOf(o.Size(), o.lastEnd) }

func (o *plain) OutputWatermark() int64 { return min(o.Watermark(), o.timers.next-1) }

func (o *plain) Backlog() bool { return o.timerDue() || o.Panes.EarlyDue }

func (o *plain) Apply(in *operator.Events, out *operator.Output) (rows int) {
	o.Load(in, out)
	rows = o.applyRows(in, out)
	if rows == len(in.Times) {
		o.Raise(in.Watermarks[rows])
		if o.fireTimers(out) {
			o.Panes.EmitEarly(out, func(slot uint32) { o.emitPane(slot, operator.EarlyPane, out) })
		}
	}

	o.Accumulate(out)
	o.emitExpired(out)

	if !o.mergedTimerMayTie() {
		o.dropExpired()
	}
	return rows
}

// applyRows returns the number of rows that it has dealt with before out filled up.
func (o *plain) applyRows(in *operator.Events, out *operator.Output) int {
	out.HashKeys(in)
	for i, row := range in.Rows {
		o.PrefetchAfter(out.Hashes, i)
		o.Raise(in.Watermarks[row])
		if o.timerDue() && !o.fireTimers(out) {
			return int(row)
		}
		if out.Full() {
			return int(row)
		}
		if !in.Admits(row, &o.Clock) {
			continue
		}

		encodedKey := in.Keys.EncodedKey(int(row))
		slot := o.joinOnlySession(o.Guess(i), encodedKey, in.Times[row])
		if slot == 0 {
			slot = o.sessionFor(in, row, out.Hashes[i], out)
		}
		if slot == 0 {
			continue
		}
		in.Accepted(row, &o.Clock)
		o.AssignSized(row, slot, len(encodedKey)+int(o.Layout), out)
		if o.Panes.Kept {
			o.revise(slot, out)
		}
	}
	return len(in.Times)
}

// joinOnlySession is sessionFor for the usual event, which is inside its key's only session. root is the root of any
// key's tree, or 0. It returns 0, and changes nothing, for any other event or root.
func (o *plain) joinOnlySession(root uint32, encodedKey string, t int64) uint32 {
	n := o.nodes.At(root)
	if t < n.start || t >= n.end || n.branch != 0 || o.Layout.EncodedKey(o.KeyIn(root, n.key)) != encodedKey {
		return 0
	}
	if o.Panes.Kept && o.Phase(root) != operator.Open { // the session may reopen
		return 0
	}
	n.end = max(n.end, t+o.gap)
	o.lastEnd = max(o.lastEnd, n.end)
	return root
}

// sessionFor returns the slot of the session that an event joins, which it starts
// or widens as needed. It returns 0 if the event is late.
func (o *plain) sessionFor(in *operator.Events, row, keyHash uint32, out *operator.Output) uint32 {
	t := in.Times[row]
	encodedKey := in.Keys.EncodedKey(int(row))
	root := o.Index.Find(keyHash, encodedKey)
	slot := o.firstEndingAfter(root.Slot, t)
	n := o.nodes.At(slot)

	if slot != 0 && n.start <= t { // the event is inside a session
		if t+o.gap > n.end {
			return o.extend(root, slot, t+o.gap, out)
		}
		return slot
	}

	// The first test is cheaper than the second, and settles nearly every event.
	if t < o.Watermark() && t < o.Expiry() {
		if lateFrom := o.lateFrom(keyHash, encodedKey, t); lateFrom <= o.Expiry() {
			o.RefuseLate(row, lateFrom, out)
			return 0
		}
	}

	if slot != 0 && n.start < t+o.gap { // the event is less than a gap before a session
		n.start = t
		if t+o.gap > n.end {
			return o.extend(root, slot, t+o.gap, out)
		}
		return slot
	}

	slot = o.Allocate()
	n = o.nodes.At(slot)
	*n = node{
		start: t,
		end:   t + o.gap,
		key:   o.nodes.At(root.Slot).key,
	}
	if root.Slot == 0 {
		n.key = o.PutKey(slot, in.Keys.Stored(int(row)))
	}
	if n.end > o.Watermark() {
		o.SetPhase(slot, operator.Open)
	} else {
		o.SetPhase(slot, operator.Closed)
	}
	o.link(root, keyHash, slot)
	o.lastEnd = max(o.lastEnd, n.end)
	o.schedule(slot)
	return slot
}

// lateFrom returns the lowest expiry at which an event in no held session is late.
func (o *plain) lateFrom(keyHash uint32, encodedKey string, t int64) int64 {
	lateFrom := t + o.gap
	if lateBefore := o.expiredSessions.lateBefore(); t < lateBefore {
		lateFrom = min(lateFrom, lateBefore)
	}

	switch expired := o.expiredSessionOf(keyHash, encodedKey); {
	case expired == nil || expired.end <= t:
		return lateFrom
	case expired.start <= t:
		return expired.end
	default:
		return min(lateFrom, expired.end)
	}
}

// link enters a filled slot in its key's tree. root is the key's entry in the Index.
func (o *plain) link(root *slab.Entry, keyHash, slot uint32) {
	if root.Slot == 0 {
		o.Index.Add(root, slab.Entry{Hash: keyHash, Slot: slot})
	} else {
		root.Slot = o.insert(root.Slot, slot)
	}
}

// extend raises a session's end, and merges the later sessions that the end reaches.
// It returns the session's slot, which changes if the session reopens.
func (o *plain) extend(root *slab.Entry, slot uint32, end int64, out *operator.Output) uint32 {
	n := o.nodes.At(slot)
	for next := o.firstOverlapping(root.Slot, n.end, end); next != 0; next = o.firstOverlapping(root.Slot, n.end, end) {
		end = max(end, o.nodes.At(next).end)
		o.merge(root, slot, next, out)
	}
	n.end = end
	o.lastEnd = max(o.lastEnd, end)

	reopens := o.Panes.Kept && end > o.Watermark() && o.Phase(slot) != operator.Open
	if !reopens {
		return slot
	}

	// The timer is set for the session's expiry, and cannot be brought forward. So
	// the session moves to a new slot.
	reopened := o.Allocate()
	*o.nodes.At(reopened) = node{
		start: n.start,
		end:   end,
		key:   n.key,
	}
	o.SetPhase(reopened, operator.Open)
	o.merge(root, reopened, slot, out)
	root.Slot = o.insert(root.Slot, reopened)
	o.schedule(reopened)
	return reopened
}

// merge moves all that one session holds into another, and takes the emptied session out of its tree.
func (o *plain) merge(root *slab.Entry, into, from uint32, out *operator.Output) {
	// Rows that came before the merge are added before it, so that a float sum is
	// the same for every batch size.
	o.Accumulate(out)

	// The merged session's entry replaces every session that it overlaps, so no entry removes the other.
	o.UnsavedBytes += o.Accumulators.Size(from) + o.Accumulators.MarkUnsaved(into)
	if o.Saved.Has(from) {
		o.Saved.Add(into)
	}
	o.Accumulators.Merge(into, from)
	o.Panes.Merge(into, from)

	root.Slot = o.remove(root.Slot, from)
	o.Empty(from, operator.Merged)
}

// release frees a slot that has no timer, and is in no tree. The slot does not own its key.
func (o *plain) release(slot uint32) {
	*o.nodes.At(slot) = node{}
	o.Release(slot)
}

// sessionsOf returns the slots of a key's sessions, in order of time.
func (o *plain) sessionsOf(encodedKey string) []uint32 {
	return o.appendTree(nil, o.Index.Find(slab.Hash(encodedKey), encodedKey).Slot)
}

// Erase leaves the sessions' timers, which cannot be cancelled. Those still compare the key, so the session that
// ends last keeps the key until it would have expired.
func (o *plain) Erase(encodedKey string, out *operator.Output) {
	o.Accumulate(out)
	o.emitExpired(out)
	o.forgetExpired(encodedKey)

	slots := o.sessionsOf(encodedKey)
	if len(slots) == 0 {
		return
	}
	o.Index.Delete(o.Index.Probe(slab.Hash(encodedKey), encodedKey))
	for _, slot := range slots {
		session := o.result(slot)
		o.AppendWithdrawal(session, slot, o.Phase(slot) == operator.Open, out)
		o.NoteRemoval(slot, session.Key, session.Start, session.End-session.Start)
		o.Empty(slot, operator.Merged)
		o.branches.set(o.nodes.At(slot), 0, 0)
	}
	o.SetPhase(slots[len(slots)-1], operator.Erased)
}

package session

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// node is one session, [start, end). It is half a cache line.
type node struct {
	start, end  int64
	key         slab.Ref // shared by all the key's sessions
	left, right uint32   // in the key's tree
	link        uint32   // the next in its timer bucket, or in the free list
}

// plain is the operator for a fixed gap and no rules. It keeps accumulators, not
// events. Sessions close in the order of their end, and then of their key.
//
// Invariants, with no backlog:
//   - a key's sessions never overlap;
//   - a session has a slot while its end is above the expiry, and is open while
//     its end is above W;
//   - an expired session leaves a trace for as long as an event could overlap it.
type plain struct {
	operator.Table
	gap     int64
	lastEnd int64 // the highest end of any session

	nodes     slab.Array[node]
	firstFree uint32
	timers    timers
	traces    traces
	scout     slab.Scout[node]
}

func newPlain(window windowspec.Session, spec operator.Spec) *plain {
	o := &plain{Table: operator.NewTable(spec), gap: window.Gap.Microseconds(), lastEnd: operator.NoWatermark}
	o.Index, o.traces.index = slab.NewIndex(o.identity), slab.NewIndex(o.traceIdentity)
	o.timers = newTimers(o.gap, o.keyOrder)
	o.growTo(1)
	return o
}

func (o *plain) Size() operator.Size {
	return operator.Size{Open: o.Counts[operator.Open], Closed: o.Counts[operator.Closed]}
}

func (o *plain) Horizon() operator.Horizon { return o.HorizonOf(o.Size(), o.lastEnd) }

func (o *plain) Passed() int64 { return min(o.W, o.timers.next-1) }

func (o *plain) Backlog() bool { return o.timerDue() || o.Panes.EarlyDue }

func (o *plain) timerDue() bool { return o.timers.next <= o.W }

func (o *plain) Apply(in *operator.Events, out *operator.Output) (rows int) {
	o.Load(in, out)
	rows = o.applyRows(in, out)
	if rows == len(in.Times) {
		o.Raise(in.Watermarks[rows])
		if o.fire(out) {
			o.Panes.SendEarly(out, func(slot uint32) { o.emitPane(slot, operator.EarlyPane, out) })
		}
	}
	o.Accumulate(out)
	o.emitExpired(out)
	if !o.timerDue() { // else the timer of a merged session may still compare its key
		o.dropTraces()
	}
	return rows
}

func (o *plain) applyRows(in *operator.Events, out *operator.Output) int {
	out.HashKeys(in)
	for i := -3 * slab.Stride; i < 0; i++ {
		o.lookAhead(out, i)
	}
	for i, row := range in.Rows {
		o.lookAhead(out, i)
		o.Raise(in.Watermarks[row])
		if o.timerDue() && !o.fire(out) || out.Full() {
			return int(row)
		}
		if !in.Admits(row, &o.Clock) {
			continue
		}
		slot := o.place(in, row, out.Hashes[i], out)
		if slot == 0 {
			continue
		}
		in.Accepted(row, &o.Clock)
		o.Assign(row, slot, o.nodes.At(slot).key, out)
		if o.Panes.Kept {
			o.revise(slot, out)
		}
	}
	return len(in.Times)
}

// place returns the session that an event joins, or 0 if it is late.
func (o *plain) place(in *operator.Events, row, keyHash uint32, out *operator.Output) uint32 {
	t := in.Times[row]
	identity := in.Keys.Identity(int(row))
	entry := o.Index.Find(keyHash, identity)
	slot := o.firstEndingAfter(entry.Slot, t)
	n := o.nodes.At(slot)
	if slot != 0 && n.start <= t {
		if t+o.gap > n.end {
			return o.extend(entry, slot, t+o.gap, out)
		}
		return slot
	}
	if t < o.W && t < o.Expiry() {
		if since := o.lateSince(keyHash, identity, t); since <= o.Expiry() {
			o.Refuse(row, since, out)
			return 0
		}
	}
	if slot != 0 && n.start < t+o.gap {
		n.start = t
		return slot
	}
	slot = o.allocate()
	n = o.nodes.At(slot)
	*n = node{start: t, end: t + o.gap, key: o.nodes.At(entry.Slot).key}
	if entry.Slot == 0 {
		n.key = o.Keys.Put(in.Keys.Stored(int(row)))
	}
	if n.end > o.W {
		o.SetPhase(slot, operator.Open)
	} else {
		o.SetPhase(slot, operator.Closed)
	}
	o.admit(entry, keyHash, slot)
	return slot
}

// lateSince returns the expiry from which an event in no held session is late.
// One that is before an expired session ends before that session does.
func (o *plain) lateSince(keyHash uint32, identity string, t int64) int64 {
	if expired := o.traceOf(keyHash, identity); expired != nil && expired.start <= t && t < expired.end {
		return expired.end
	}
	return t + o.gap
}

// admit enters a filled slot in its key's tree and the timers.
func (o *plain) admit(at *slab.Entry, keyHash, slot uint32) {
	if at.Slot == 0 {
		o.Index.Add(at, slab.Entry{Hash: keyHash, Slot: slot})
	} else {
		at.Slot = o.insert(at.Slot, slot)
	}
	o.lastEnd = max(o.lastEnd, o.nodes.At(slot).end)
	o.schedule(slot)
}

// extend moves a session's end, and merges the next session if it reaches it.
// No session is shorter than the gap, so it cannot reach two. It returns the
// session's slot.
func (o *plain) extend(at *slab.Entry, slot uint32, end int64, out *operator.Output) uint32 {
	n := o.nodes.At(slot)
	if next := o.firstEndingAfter(at.Slot, n.end); next != 0 && o.nodes.At(next).start < end {
		end = o.nodes.At(next).end
		o.absorb(at, slot, next, out)
	}
	n.end = end
	o.lastEnd = max(o.lastEnd, end)
	if !o.Panes.Kept || end <= o.W || *o.Phases.At(slot) == operator.Open {
		return slot
	}
	// The session reopens. Its timer is set for its expiry, and cannot be brought
	// forward, so it moves to a new slot.
	reopened := o.allocate()
	*o.nodes.At(reopened) = node{start: n.start, end: end, key: n.key}
	o.SetPhase(reopened, operator.Open)
	o.absorb(at, reopened, slot, out)
	at.Slot = o.insert(at.Slot, reopened)
	o.schedule(reopened)
	return reopened
}

// absorb moves all that a session holds into another, and takes it out of its tree.
func (o *plain) absorb(at *slab.Entry, into, from uint32, out *operator.Output) {
	// Rows before the merge are added before it, so that a float sum is the
	// same for every batch size.
	o.Accumulate(out)
	o.Unsaved += o.Sums.Size(from)
	o.Sums.Merge(into, from)
	o.Panes.Merge(into, from)
	at.Slot = o.remove(at.Slot, from)
	o.SetPhase(from, operator.Merged)
	o.Changed.Add(from)
}

func (o *plain) allocate() uint32 {
	if slot := o.firstFree; slot != 0 {
		o.firstFree = o.nodes.At(slot).link
		return slot
	}
	o.growTo(o.Slots + 1)
	return o.Slots - 1
}

func (o *plain) release(slot uint32) {
	*o.nodes.At(slot) = node{link: o.firstFree}
	o.firstFree = slot
}

func (o *plain) growTo(slots uint32) {
	o.GrowTo(slots)
	o.nodes.Grow(slots)
}

func (o *plain) identity(slot uint32) string {
	return o.Layout.Identity(o.Keys.Get(o.nodes.At(slot).key))
}

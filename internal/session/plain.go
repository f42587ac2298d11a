package session

import (
	"github.com/sessionizer/sessionizer/internal/aggregate"
	"github.com/sessionizer/sessionizer/internal/slab"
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
	table
	gap     int64
	lastEnd int64 // the highest end of any session

	nodes     slab.Array[node]
	firstFree uint32
	timers    timers
	traces    traces
}

func newPlain(spec Spec) *plain {
	o := &plain{table: newTable(spec), gap: spec.Window.Gap.Microseconds(), lastEnd: NoWatermark}
	o.index, o.traces.index = newIndex(o.identity), newIndex(o.traceIdentity)
	o.timers = newTimers(o.gap, o.keyOrder)
	o.growTo(1)
	return o
}

func (o *plain) Size() Size { return Size{Open: o.counts[open], Closed: o.counts[closed]} }

func (o *plain) Horizon() Horizon {
	if o.Size() == (Size{}) {
		return Horizon{o.watermark, o.watermark}
	}
	return Horizon{max(o.lastEnd, o.watermark), max(o.lastEnd+o.lateness, o.watermark)}
}

func (o *plain) Backlog() bool { return o.timerDue() || o.panes.earlyDue }

func (o *plain) timerDue() bool { return o.timers.next <= o.watermark }

func (o *plain) Apply(in *Events, out *Output) (rows int) {
	out.reset()
	out.arguments.Load(in.Values, in.Times, in.Positions)
	o.changedBytes += out.arguments.Size()
	rows = o.applyRows(in, out)
	if rows == len(in.Times) {
		if o.Raise(in.Watermarks[rows]); o.fire(out) {
			o.panes.sendEarly(out, func(slot uint32) { o.emitPane(slot, EarlyPane, out) })
		}
	}
	o.accumulate(out)
	o.emitExpired(out)
	if !o.timerDue() { // else the timer of a merged session may still compare its key
		o.dropTraces()
	}
	return rows
}

func (o *plain) applyRows(in *Events, out *Output) int {
	out.hashes = out.hashes[:0]
	for _, row := range in.Rows {
		out.hashes = append(out.hashes, hash(in.Keys.Identity(int(row))))
	}
	for i := -3 * stride; i < 0; i++ {
		o.lookAhead(out, i)
	}
	for i, row := range in.Rows {
		o.lookAhead(out, i)
		if o.Raise(in.Watermarks[row]); o.timerDue() && !o.fire(out) || out.full() {
			return int(row)
		}
		if in.Gate != nil && !in.Gate.Admits(row, o.Expiry()) {
			continue
		}
		slot := o.place(in, row, out.hashes[i], out)
		if slot == 0 {
			continue
		}
		if in.Gate != nil {
			in.Gate.Accepted(row, o.Expiry())
		}
		out.pending = append(out.pending, aggregate.Row{Index: row, Slot: slot})
		o.sums.Prefetch(slot)
		if !o.changed.Has(slot) {
			o.touch(slot, o.nodes.At(slot).key)
		}
		if o.panes.kept {
			o.revise(slot, out)
		}
	}
	return len(in.Times)
}

// place returns the session that an event joins, or 0 if it is late.
func (o *plain) place(in *Events, row, keyHash uint32, out *Output) uint32 {
	t, identity := in.Times[row], in.Keys.Identity(int(row))
	entry := o.index.find(keyHash, identity)
	slot := o.firstEndingAfter(entry.root, t)
	n := o.nodes.At(slot)
	if slot != 0 && n.start <= t {
		if t+o.gap > n.end {
			return o.extend(entry, slot, t+o.gap, out)
		}
		return slot
	}
	if t < o.watermark && t < o.Expiry() {
		if since := o.lateSince(keyHash, identity, t); since <= o.Expiry() {
			o.refuse(row, since, out)
			return 0
		}
	}
	if slot != 0 && n.start < t+o.gap {
		n.start = t
		return slot
	}
	slot = o.allocate()
	n = o.nodes.At(slot)
	*n = node{start: t, end: t + o.gap, key: o.nodes.At(entry.root).key}
	if entry.root == 0 {
		n.key = o.keys.Put(in.Keys.Stored(int(row)))
	}
	if n.end > o.watermark {
		o.setPhase(slot, open)
	} else {
		o.setPhase(slot, closed)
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
func (o *plain) admit(at *entry, keyHash, slot uint32) {
	if at.root == 0 {
		o.index.add(at, entry{keyHash, slot})
	} else {
		at.root = o.insert(at.root, slot)
	}
	o.lastEnd = max(o.lastEnd, o.nodes.At(slot).end)
	o.schedule(slot)
}

// extend moves a session's end, and merges the next session if it reaches it.
// No session is shorter than the gap, so it cannot reach two. It returns the
// session's slot.
func (o *plain) extend(at *entry, slot uint32, end int64, out *Output) uint32 {
	n := o.nodes.At(slot)
	if next := o.firstEndingAfter(at.root, n.end); next != 0 && o.nodes.At(next).start < end {
		end = o.nodes.At(next).end
		o.absorb(at, slot, next, out)
	}
	n.end = end
	o.lastEnd = max(o.lastEnd, end)
	if !o.panes.kept || end <= o.watermark || *o.phases.At(slot) == open {
		return slot
	}
	// The session reopens. Its timer is set for its expiry, and cannot be brought
	// forward, so it moves to a new slot.
	reopened := o.allocate()
	*o.nodes.At(reopened) = node{start: n.start, end: end, key: n.key}
	o.setPhase(reopened, open)
	o.absorb(at, reopened, slot, out)
	at.root = o.insert(at.root, reopened)
	o.schedule(reopened)
	return reopened
}

// absorb moves all that a session holds into another, and takes it out of its tree.
func (o *plain) absorb(at *entry, into, from uint32, out *Output) {
	// Rows before the merge are added before it, so that a float sum is the
	// same for every batch size.
	o.accumulate(out)
	o.changedBytes += o.sums.Size(from)
	o.sums.Merge(into, from)
	o.panes.merge(into, from)
	at.root = o.remove(at.root, from)
	o.setPhase(from, merged)
	o.changed.Add(from)
}

func (o *plain) accumulate(out *Output) {
	if len(out.pending) > 0 {
		o.sums.Add(out.pending, out.arguments)
		out.pending = out.pending[:0]
	}
}

func (o *plain) allocate() uint32 {
	if slot := o.firstFree; slot != 0 {
		o.firstFree = o.nodes.At(slot).link
		return slot
	}
	o.growTo(o.slots + 1)
	return o.slots - 1
}

func (o *plain) release(slot uint32) {
	*o.nodes.At(slot) = node{link: o.firstFree}
	o.firstFree = slot
}

func (o *plain) growTo(slots uint32) {
	o.table.growTo(slots)
	o.nodes.Grow(slots)
}

func (o *plain) identity(slot uint32) string {
	return o.layout.Identity(o.keys.Get(o.nodes.At(slot).key))
}

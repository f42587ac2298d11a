// Package session cuts each key's events into sessions.
//
// The operator is pure: it does no I/O, reads no clock and starts no goroutine.
// It keeps accumulators, not events. Sessions close in the order of their end
// and then of their key, whatever the batch sizes and restores.
//
// Invariants, with W the watermark and no backlog:
//   - a key's sessions never overlap;
//   - a session is open if its end is above W, and only then has a slot;
//   - an expired session leaves a trace for as long as an event could overlap it.
package session

import (
	"math"
	"time"

	"github.com/sessionizer/sessionizer/internal/aggregate"
	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/groupkey"
	"github.com/sessionizer/sessionizer/internal/slab"
	"github.com/sessionizer/sessionizer/internal/value"
)

// NoWatermark is the watermark before any event.
const NoWatermark = math.MinInt64

// phase is what a slot holds. The first two numbers are stored in checkpoints.
type phase uint8

const (
	free phase = iota
	open
	merged // into another session; the slot is freed when its timer fires
)

// node is one session, [start, end). It is half a cache line.
type node struct {
	start, end  int64
	key         slab.Ref // shared by all the key's sessions
	left, right uint32   // in the key's tree
	link        uint32   // the next in its timer bucket, or in the free list
}

// Operator holds the sessions of one task. Slot 0 stands for no session.
type Operator struct {
	gap       int64
	layout    groupkey.Layout
	watermark int64
	lastEnd   int64 // the highest end of any session
	open      int

	nodes     slab.Array[node]
	phases    slab.Array[phase]
	slots     uint32 // every slot below this has been handed out
	firstFree uint32
	keys      slab.Arena
	index     index
	timers    timers
	traces    traces
	sums      *aggregate.Set

	changed      slab.Bitset // since the last checkpoint
	changedBytes int         // an estimate of their encoding
	base         base
}

// New returns an empty Operator for keys of so many parts.
func New(gap time.Duration, keyParts int, aggregates []aggregate.Spec) *Operator {
	o := &Operator{
		gap: gap.Microseconds(), layout: groupkey.Layout(keyParts), watermark: NoWatermark, lastEnd: NoWatermark,
		sums: aggregate.NewSet(aggregates),
	}
	o.index, o.traces.index = newIndex(o.identity), newIndex(o.traceIdentity)
	o.timers = newTimers(o.gap, o.keyOrder)
	o.growTo(1)
	return o
}

// Watermark returns W.
func (o *Operator) Watermark() int64 { return o.watermark }

// Open returns the number of open sessions.
func (o *Operator) Open() int { return o.open }

// Horizon returns the watermark at which no session is open. It is at least W.
func (o *Operator) Horizon() int64 { return max(o.lastEnd, o.watermark) }

// Raise raises W, if that is higher. It leaves a backlog for Apply.
func (o *Operator) Raise(watermark int64) { o.watermark = max(o.watermark, watermark) }

// Backlog reports whether W has passed something that Apply has yet to act on.
func (o *Operator) Backlog() bool { return o.timers.next <= o.watermark }

// Events is a batch of rows. Its slices are indexed by row, except Rows.
type Events struct {
	Rows  []uint32 // the rows to apply, ascending
	Keys  *groupkey.Batch
	Times []int64
	// Watermarks holds the watermark before each row, then that after the last.
	Watermarks []int64
	Arguments  *aggregate.Arguments
}

// Late is an event that was refused.
type Late struct {
	Row uint32
	// Since is the lowest watermark at which it would have been late.
	Since int64
}

// Output receives what one call of Apply yields. One Output can serve several
// operators of the same query in turn.
type Output struct {
	Late []Late
	// Results has a row for each session that closed. The columns are the start,
	// the end, each part of the key and each aggregate.
	Results []column.Column
	// Identities has the identity of each result's key.
	Identities column.Column

	// Limit bounds the work of one call, roughly in bytes of results.
	Limit int

	weight  int
	hashes  []uint32
	pending []aggregate.Row // not yet added to their accumulators
	closed  []closed        // their slots are freed once the results are out
	guesses [16]uint32      // see lookAhead
}

type closed struct {
	slot uint32
	key  slab.Ref // its trace's
}

// NewOutput returns an Output for operators made with the same counts.
func NewOutput(keyParts, aggregates int) *Output {
	return &Output{Results: make([]column.Column, 2+keyParts+aggregates), Limit: 1 << 20}
}

func (out *Output) reset() {
	out.Late, out.weight = out.Late[:0], 0
	out.Identities.Reset()
	for i := range out.Results {
		out.Results[i].Reset()
	}
}

// Apply acts on the backlog, then on the events, raising W as it goes. It stops
// at out.Limit, and returns the number of rows that it has dealt with, whether
// or not they are in in.Rows. The caller offers the others again.
func (o *Operator) Apply(in *Events, out *Output) (rows int) {
	out.reset()
	rows = o.applyRows(in, out)
	if rows == len(in.Times) {
		o.Raise(in.Watermarks[rows])
		o.fire(out)
	}
	o.accumulate(in, out)
	o.emit(out)
	if !o.Backlog() { // else the timer of a merged session may still compare its key
		o.dropTraces()
	}
	return rows
}

func (o *Operator) applyRows(in *Events, out *Output) int {
	out.hashes = out.hashes[:0]
	for _, row := range in.Rows {
		out.hashes = append(out.hashes, hash(in.Keys.Identity(int(row))))
	}
	for i := -3 * stride; i < 0; i++ {
		o.lookAhead(out, i)
	}
	for i, row := range in.Rows {
		o.lookAhead(out, i)
		if o.Raise(in.Watermarks[row]); o.Backlog() && !o.fire(out) {
			return int(row)
		}
		if slot := o.place(in, row, out.hashes[i], out); slot != 0 {
			out.pending = append(out.pending, aggregate.Row{Index: row, Slot: slot})
			o.sums.Prefetch(slot)
			o.touch(slot)
		}
	}
	return len(in.Times)
}

// place returns the session that an event joins, or 0 if it is late.
func (o *Operator) place(in *Events, row, keyHash uint32, out *Output) uint32 {
	t, identity := in.Times[row], in.Keys.Identity(int(row))
	entry := o.index.find(keyHash, identity)
	slot := o.firstEndingAfter(entry.root, t)
	n := o.nodes.At(slot)
	if slot != 0 && n.start <= t {
		if t+o.gap > n.end {
			o.extend(entry, slot, t+o.gap, in, out)
		}
		return slot
	}
	if t < o.watermark {
		if since := o.lateSince(keyHash, identity, t); since <= o.watermark {
			out.Late = append(out.Late, Late{row, since})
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
	*o.phases.At(slot) = open
	o.admit(entry, keyHash, slot)
	return slot
}

// lateSince returns the watermark from which an event in no open session is late.
// One that is before an expired session ends before that session does.
func (o *Operator) lateSince(keyHash uint32, identity string, t int64) int64 {
	if expired := o.traceOf(keyHash, identity); expired != nil && expired.start <= t && t < expired.end {
		return expired.end
	}
	return t + o.gap
}

// admit enters a filled slot in its key's tree and the timers.
func (o *Operator) admit(at *entry, keyHash, slot uint32) {
	if at.root == 0 {
		o.index.add(at, entry{keyHash, slot})
	} else {
		at.root = o.insert(at.root, slot)
	}
	o.open++
	o.lastEnd = max(o.lastEnd, o.nodes.At(slot).end)
	o.schedule(slot)
}

// extend moves a session's end, and merges the next session if it reaches it.
// No session is shorter than the gap, so it cannot reach two.
func (o *Operator) extend(at *entry, slot uint32, end int64, in *Events, out *Output) {
	n := o.nodes.At(slot)
	if next := o.firstEndingAfter(at.root, n.end); next != 0 && o.nodes.At(next).start < end {
		// Rows before the merge are added before it, so that a float sum is the
		// same for every batch size.
		o.accumulate(in, out)
		o.changedBytes += o.sums.Size(next)
		o.sums.Merge(slot, next)
		end = o.nodes.At(next).end
		at.root = o.remove(at.root, next)
		*o.phases.At(next) = merged
		o.open--
		o.touch(next)
	}
	n.end = end
	o.lastEnd = max(o.lastEnd, end)
}

func (o *Operator) accumulate(in *Events, out *Output) {
	if len(out.pending) > 0 {
		o.sums.Add(out.pending, in.Arguments)
		out.pending = out.pending[:0]
	}
}

// close ends a session. Its result follows at the end of the batch, when all
// of its rows have been accumulated.
func (o *Operator) close(slot uint32, out *Output) {
	n, identity := o.nodes.At(slot), o.identity(slot)
	at, key := o.index.probe(hash(identity), identity), n.key
	if root := o.remove(o.index.entries[at].root, slot); root == 0 {
		o.index.delete(at)
	} else {
		o.index.entries[at].root, key = root, o.keys.Put(o.keys.Get(key))
	}
	o.traces.Push(trace{n.start, n.end, key})
	o.changedBytes += slotOverhead + len(identity)
	*o.phases.At(slot) = free
	o.open--
	o.changed.Add(slot)
	out.closed = append(out.closed, closed{slot, key})
	out.weight += resultOverhead + len(identity) + o.sums.Size(slot)
}

// resultOverhead is about what a result takes besides its key and aggregates.
const resultOverhead = 160

// emit writes the closed sessions' results, and frees their slots.
func (o *Operator) emit(out *Output) {
	keys, aggregates := out.Results[2:], out.Results[2+o.layout:]
	for _, c := range out.closed {
		slot, n, key := c.slot, o.nodes.At(c.slot), o.keys.Get(c.key)
		out.Results[0].Append(value.Time(n.start))
		out.Results[1].Append(value.Value{Kind: value.KindTime, Bits: n.end})
		out.Identities.Append(value.String(o.layout.Identity(key)))
		o.layout.AppendParts(keys, key)
		o.sums.AppendResults(aggregates, slot)
		o.sums.Clear(slot)
		o.release(slot)
	}
	out.closed = out.closed[:0]
}

func (o *Operator) allocate() uint32 {
	if slot := o.firstFree; slot != 0 {
		o.firstFree = o.nodes.At(slot).link
		return slot
	}
	o.growTo(o.slots + 1)
	return o.slots - 1
}

func (o *Operator) release(slot uint32) {
	*o.nodes.At(slot) = node{link: o.firstFree}
	o.firstFree = slot
}

func (o *Operator) growTo(slots uint32) {
	o.slots = slots
	o.nodes.Grow(slots)
	o.phases.Grow(slots)
	o.changed.Grow(slots)
	o.sums.Grow(slots)
}

func (o *Operator) identity(slot uint32) string {
	return o.layout.Identity(o.keys.Get(o.nodes.At(slot).key))
}

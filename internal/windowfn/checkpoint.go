package windowfn

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// A checkpoint has the buffer's changes, and each partition that has changed, with
// only those of its rows that are new. A base repeats the others, a run at a time.
// Where two checkpoints have a row, the later counts. docs/internals.md gives the layout.

// ledger says what belongs in the next checkpoint.
type ledger struct {
	changed  slab.Bitset
	unsaved  int // an estimate, in bytes
	repeated map[uint32]run
	marked   bool // whether a checkpoint has had rows with marks

	unswept   uint32 // the next slot for the base in progress
	remaining run    // of that slot's rows, once the base has begun on it
}

// run is the rows [from, to) of a partition.
type run struct{ from, to int }

// within cuts a run to another.
func (r run) within(other run) run {
	from := max(r.from, other.from)
	return run{from, max(from, min(r.to, other.to))}
}

// headBytes is about what a partition takes besides its key, rows and accumulators.
const headBytes = 64

func (o *Operator) touch(slot uint32) {
	o.horizonKnown = false
	if !o.changed.Add(slot) {
		return
	}
	o.unsaved += headBytes + len(o.keys.Get(o.partitions.At(slot).key))
	if !o.plan.Whole {
		for _, f := range o.walkers[0].functions {
			o.unsaved += f.size(slot)
		}
	}
}

// ChangedBytes implements operator.Operator.
func (o *Operator) ChangedBytes() int { return o.unsaved + o.waiting.ChangedBytes() }

// Marked implements operator.Operator.
func (o *Operator) Marked() bool {
	return o.marked || o.waiting.Marked() || slices.ContainsFunc(o.walkers[0].functions, func(f *function) bool {
		return f.marked || f.accumulates() && f.sums.Marked()
	})
}

// BeginBase implements operator.Operator.
func (o *Operator) BeginBase() {
	o.unswept = 1
	o.remaining = run{}
	o.waiting.BeginBase()
}

// SweepBase implements operator.Operator.
func (o *Operator) SweepBase(bytes int) (complete bool) {
	o.repeated = map[uint32]run{}
	limit := o.unsaved + bytes
	for ; o.unswept < o.slots.End(); o.unswept, o.remaining = o.unswept+1, (run{}) {
		p := o.partitions.At(o.unswept)
		if o.unsaved >= limit {
			return false
		}
		if p.events == 0 {
			continue
		}
		saved := run{p.rows.first, p.saved}
		left := cmp.Or(o.remaining, saved).within(saved)
		taken := run{left.from, left.from}
		o.touch(o.unswept)
		for ; taken.to < left.to && (o.unsaved < limit || taken.to == taken.from); taken.to++ {
			o.unsaved += p.rows.bytes(taken.to, taken.to+1)
		}
		o.repeated[o.unswept] = taken
		o.remaining = (run{taken.to, left.to})
		if taken.to < left.to {
			return false
		}
	}
	return o.waiting.SweepBase(limit - o.unsaved)
}

// AppendChanges implements operator.Operator.
func (o *Operator) AppendChanges(dst []byte) []byte {
	return wire.AppendSection(dst, wire.WindowFunctions, func(dst []byte) []byte {
		dst = binary.AppendUvarint(binary.AppendVarint(binary.AppendVarint(dst, o.W), o.frontier), o.turns)
		dst = wire.AppendSection(dst, wire.WaitingRows, o.waiting.AppendChanges)
		var previous uint32
		for slot := range o.changed.Drain() {
			p := o.partitions.At(slot)
			dst = binary.AppendUvarint(binary.AppendUvarint(dst, uint64(slot-previous)), uint64(p.events))
			previous = slot
			if p.events > 0 {
				held := run{p.rows.first, p.rows.end}
				o.marked = o.marked || p.rows.marked
				dst = appendRun(o.appendHead(dst, slot), &p.rows, o.repeated[slot].within(held))
				dst = appendRun(dst, &p.rows, run{p.saved, held.to}.within(held))
				p.saved = held.to
			}
		}
		o.unsaved = 0
		o.repeated = nil
		return dst
	})
}

func (o *Operator) appendHead(dst []byte, slot uint32) []byte {
	p := o.partitions.At(slot)
	dst = wire.AppendString(wire.AppendString(wire.AppendString(dst, o.keys.Get(p.key)), o.keys.Get(p.watched)), string(p.reason))
	dst = binary.AppendVarint(binary.AppendVarint(dst, p.start), p.end-p.start)
	dst = append(binary.AppendUvarint(binary.AppendUvarint(dst, p.number), p.turn), byte(value.Bool(p.closed).Bits))
	dst = appendInts(dst, p.next, p.sorted, p.rows.first, p.rows.end)
	if k := p.top.kinds; o.plan.Whole {
		return appendInts(dst, int(k.readable), int(k.onlyText), int(k.other))
	}
	w := o.walkers[0]
	if w.usesPeers {
		tied := w.peers.At(slot)
		dst = binary.AppendUvarint(appendInts(dst, tied.start, tied.end), uint64(tied.dense))
	}
	for _, f := range w.functions {
		dst = f.append(dst, slot)
	}
	return dst
}

// readHead fills an empty slot.
func (o *Operator) readHead(r *wire.Reader, slot uint32) {
	p := o.partitions.At(slot)
	key := r.Bytes()
	if len(key) < o.prefixBytes()+int(o.layout) {
		r.Fail()
	}
	p.key, p.watched, p.reason = o.keys.Put(value.Borrow(key)), o.keys.Put(value.Borrow(r.Bytes())), windowspec.CloseReason(r.Bytes())
	p.start = r.Varint()
	p.end, p.number, p.turn, p.closed = p.start+r.Varint(), r.Uvarint(), r.Uvarint(), r.Byte() != 0
	readInts(r, &p.next, &p.sorted, &p.rows.first, &p.saved)
	if o.plan.Whole {
		p.top.kinds = kinds{readable: keySet(r.Uvarint()), onlyText: keySet(r.Uvarint()), other: keySet(r.Uvarint())}
		return
	}
	w := o.walkers[0]
	if w.usesPeers {
		tied := w.peers.At(slot)
		readInts(r, &tied.start, &tied.end)
		tied.dense = int64(r.Uvarint())
	}
	for _, f := range w.functions {
		f.read(r, slot)
	}
}

func appendRun(dst []byte, rows *log, r run) []byte {
	dst = appendInts(dst, r.from, r.to-r.from)
	for row := r.from; row < r.to; row++ {
		for column := range rows.width {
			dst = wire.AppendMarked(dst, rows.markedAt(row, column))
		}
	}
	return dst
}

// storedRow is a row as a checkpoint has it.
type storedRow struct {
	number int
	values wire.Reader
}

// readRun appends a run's rows to those that came before it.
func (o *Operator) readRun(r *wire.Reader, rows []storedRow) []storedRow {
	var from int
	readInts(r, &from)
	for i := range r.Count() {
		rows = append(rows, storedRow{from + i, *r})
		for range firstValueCell + o.values {
			r.Marked()
		}
	}
	return rows
}

// Restore implements operator.Operator.
func (o *Operator) Restore(chain []operator.Stored) error {
	var (
		waiting []reorder.Stored
		stored  slab.Array[[]storedRow]
	)
	err := operator.ReadChain(chain, wire.WindowFunctions, func(r *wire.Reader, _ operator.Migration) error {
		o.W, o.frontier, o.turns = r.Varint(), r.Varint(), r.Uvarint()
		waiting = append(waiting, reorder.Stored{Changes: r.SectionOf(wire.WaitingRows)})
		for slot := operator.NextSlot(r, 0); slot != 0; slot = operator.NextSlot(r, slot) {
			o.growTo(slot + 1)
			stored.Grow(slot + 1)
			o.empty(slot)
			p := o.partitions.At(slot)
			rows := stored.At(slot)
			p.events = int64(r.Uvarint())
			if p.events == 0 {
				*rows = nil
				continue
			}
			o.readHead(r, slot)
			*rows = o.readRun(r, o.readRun(r, *rows))
		}
		return r.Err()
	})
	if err != nil {
		return err
	}
	var used []uint32
	for slot := o.slots.End() - 1; slot > 0; slot-- {
		switch p := o.partitions.At(slot); {
		case p.events == 0:
			o.slots.Give(slot)
		case !o.fill(p, *stored.At(slot)):
			return wire.ErrMalformed
		default:
			used = append(used, slot)
			o.weigh(slot)
		}
	}
	o.arrange(used)
	return o.waiting.Restore(waiting)
}

// fill gives a partition its rows, and reports whether there were all.
func (o *Operator) fill(p *partition, stored []storedRow) bool {
	if p.rows.first > p.next || p.next > p.saved || p.saved-p.rows.first > len(stored) {
		return false
	}
	latest := make([]*wire.Reader, p.saved-p.rows.first)
	for i := range stored {
		if at := stored[i].number - p.rows.first; at >= 0 && at < len(latest) {
			latest[at] = &stored[i].values
		}
	}
	p.rows.width = firstValueCell + o.values
	p.rows.end = p.saved
	for _, values := range latest {
		if values == nil {
			return false
		}
		for range p.rows.width {
			p.rows.pushMarked(values.Marked())
		}
	}
	return true
}

// arrange puts restored partitions in the index, the queue and the timers.
func (o *Operator) arrange(slots []uint32) {
	// A key's partitions join the queue in order, and only its latest can be outside.
	slices.SortFunc(slots, func(a, b uint32) int { return cmp.Compare(o.partitions.At(a).turn-1, o.partitions.At(b).turn-1) })
	for _, slot := range slots {
		p := o.partitions.At(slot)
		o.index.Put(o.identity(slot), slot)
		if p.turn != 0 {
			o.queue.Push(slot)
		}
		switch {
		case p.closed:
		case p.turn != 0:
			o.timers.Push(slab.Timer{Due: p.end, Slot: slot})
		default:
			o.timers.Push(slab.Timer{Due: o.due(p), Slot: slot})
		}
		first := p.next
		o.pending += p.rows.end - p.next
		if o.plan.Whole {
			first = 0
		}
		for row := first; row < p.rows.end && o.holds != nil; row++ {
			o.hold(slot, p.rows.time(row))
		}
	}
}

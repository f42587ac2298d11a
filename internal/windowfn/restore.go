package windowfn

import (
	"cmp"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// storedRow is a row in a checkpoint, whose values are decoded only if its partition still holds it.
type storedRow struct {
	number int
	values wire.Reader
}

// storedPartition is what a chain has of a partition besides its header.
type storedPartition struct {
	rows []storedRow // oldest first
	// hasTTLInEnd means that the header is from a section of the kind WindowFunctions,
	// in which a partition with no window ends a TTL after its last row.
	hasTTLInEnd bool
}

// storedChain is what the sections of a chain hold besides the headers.
type storedChain struct {
	waiting    []reorder.Stored
	partitions slab.Array[storedPartition] // by slot
}

// Restore implements operator.Checkpointer.
func (o *Operator) Restore(chain []operator.Stored) error {
	var stored storedChain
	for _, section := range chain {
		if err := o.readSection(section.Section, &stored); err != nil {
			return err
		}
	}

	var used []uint32
	for slot := o.slots.End() - 1; slot > 0; slot-- {
		p := o.partitions.At(slot)
		if p.events == 0 {
			o.slots.Recycle(slot)
			continue
		}
		if !o.restoreRows(p, stored.partitions.At(slot).rows) || !o.isConsistent(slot) {
			return wire.ErrMalformed
		}
		if stored.partitions.At(slot).hasTTLInEnd {
			o.takeTTLFromEnd(p)
		}
		o.measure(slot)
		used = append(used, slot)
	}
	o.registerRestored(used)

	if err := operator.RestoreWaiting(o.waiting, stored.waiting, o.layout); err != nil {
		return err
	}
	if err := o.restoreParkedRows(); err != nil {
		return err
	}
	return o.rules.CheckWaiting(o.waiting)
}

// readSection reads what AppendChanges wrote, or a section of the earlier kind.
func (o *Operator) readSection(section wire.Section, stored *storedChain) error {
	isEarlierKind := section.Kind == wire.WindowFunctions
	if !isEarlierKind && section.Kind != wire.KeptWindowFunctions {
		return operator.WrongKind(section.Kind)
	}

	r := wire.NewReader(section.Content)
	o.ReadWatermark(r)
	o.frontier = r.Varint()
	o.enqueued = r.Uvarint()
	stored.waiting = append(stored.waiting, reorder.Stored{Changes: r.SectionOf(wire.WaitingRows)})
	if !isEarlierKind {
		if err := o.parked.readChanges(r.Bytes(), o.maxSlots); err != nil {
			return err
		}
		o.limit.readStall(r)
	}

	return operator.ReadSlotNumbers(r, o.maxSlots, func(slot uint32) {
		stored.partitions.Grow(slot + 1)
		p := stored.partitions.At(slot)
		p.rows = o.readPartition(r, slot, p.rows)
		p.hasTTLInEnd = isEarlierKind && !o.hasWindow
	})
}

// takeTTLFromEnd makes a partition with no window end just after its last row. If the
// partition has dropped that row, the row's time follows from the TTL that it was stored
// under, which is not known. The latest time that is possible forgets no key too soon.
func (o *Operator) takeTTLFromEnd(p *partition) {
	const defaultTTL = int64(24 * time.Hour / time.Microsecond) // of the release that wrote the section

	last := o.Watermark()
	switch shorter := min(cmp.Or(o.lifetime.ttl, defaultTTL), defaultTTL); {
	case p.rows.end > p.rows.first:
		last = p.rows.time(p.rows.end - 1)
	case p.end-shorter < last:
		last = p.end - shorter
	case p.end-o.lifetime.ttl < last:
		last = p.end - o.lifetime.ttl
	}
	p.end = max(last, p.start) + 1
	p.closed = false // its TTL had just passed, and now the expiries decide
}

// readPartition reads what appendPartition wrote. It takes the slot's stored rows so far, and returns them updated.
func (o *Operator) readPartition(r *wire.Reader, slot uint32, rows []storedRow) []storedRow {
	o.growTo(slot + 1)
	o.clearPartition(slot)

	p := o.partitions.At(slot)
	p.events = int64(readInt(r))
	if p.events == 0 {
		return nil
	}
	o.readHeader(r, slot)
	rows = o.readRows(r, rows) // repeated by a base
	return o.readRows(r, rows) // new
}

// readHeader fills an empty slot with what appendHeader wrote. The number of the
// partition's last row, plus one, goes in savedEnd.
func (o *Operator) readHeader(r *wire.Reader, slot uint32) {
	key := value.Borrow(r.Bytes())
	if !operator.ValidKey(o.layout, o.prefixBytes(), key) {
		r.Fail()
	}

	p := o.partitions.At(slot)
	p.key = o.keys.Put(key)
	p.splitValues = o.keys.Put(value.Borrow(r.Bytes()))
	p.reason = windowspec.CloseReason(r.Bytes())
	p.start = r.Varint()
	p.end = p.start + r.Varint()
	p.number = r.Uvarint()
	p.queueOrder = r.Uvarint()
	p.closed = r.Byte() != 0
	p.emitted = readInt(r)
	p.sortedEnd = readInt(r)
	p.rows.first = readInt(r)
	p.savedEnd = readInt(r)

	if o.over.Whole {
		p.top.kinds.readable = keySet(r.Uvarint())
		p.top.kinds.onlyText = keySet(r.Uvarint())
		p.top.kinds.notText = keySet(r.Uvarint())
		return
	}

	e := o.evaluators[0]
	if e.usesPeers {
		peers := e.peers.At(slot)
		peers.start = readInt(r)
		peers.end = readInt(r)
		peers.denseRank = int64(r.Uvarint())
	}
	for _, f := range e.functions {
		f.readState(r, slot)
	}
}

// readState fills an empty slot with what appendState wrote.
func (f *function) readState(r *wire.Reader, slot uint32) {
	if !f.Function.Framed() {
		return
	}
	frame := f.frames.At(slot)
	frame.from = readInt(r)
	frame.to = readInt(r)
	frame.cut = readInt(r)
	frame.kept = r.Marked()
	frame.kept.Value = frame.kept.Clone()
	if f.accumulates() {
		f.accumulators.Decode(r, slot)
	}
}

// readRows appends the rows that appendRows wrote to dst.
func (o *Operator) readRows(r *wire.Reader, dst []storedRow) []storedRow {
	from := readInt(r)
	for i := range r.Count() {
		dst = append(dst, storedRow{number: from + i, values: *r})
		for range firstValueCell + o.values {
			r.Marked()
		}
	}
	return dst
}

// readInt reads a count of rows, or a row's number.
func readInt(r *wire.Reader) int {
	const maxRows = 1 << 61 // adding an offset to a row's number cannot overflow
	n := r.Uvarint()
	if n > maxRows {
		r.Fail()
		return 0
	}
	return int(n)
}

// restoreRows gives a partition the latest copy of each of its rows, and reports whether it found them all.
func (o *Operator) restoreRows(p *partition, stored []storedRow) bool {
	count := p.savedEnd - p.rows.first
	if count < 0 || count > len(stored) {
		return false
	}
	latest := make([]*wire.Reader, count)
	for i := range stored {
		if index := stored[i].number - p.rows.first; index >= 0 && index < count {
			latest[index] = &stored[i].values
		}
	}

	p.rows.width = firstValueCell + o.values
	p.rows.end = p.savedEnd
	for _, values := range latest {
		if values == nil {
			return false
		}
		t := values.Marked()
		if t.Kind != value.KindTime || t.Text != "" || !operator.ValidTime(t.Bits) {
			return false
		}
		p.rows.pushMarked(t)
		for range p.rows.width - 1 {
			p.rows.pushMarked(values.Marked())
		}
	}
	return true
}

// isConsistent reports whether a restored partition keeps the invariants that emitting relies on.
func (o *Operator) isConsistent(slot uint32) bool {
	p := o.partitions.At(slot)
	if !operator.ValidWindow(p.start, p.end) || !isAscending(p.rows.first, p.emitted, p.rows.end) {
		return false
	}
	isReady := p.queueOrder != 0
	if p.closed && !isReady {
		return false // it would have no timer, and never come out
	}

	if !o.over.Whole {
		inOrder := isAscending(p.emitted, p.sortedEnd, p.rows.end)
		return inOrder && o.evaluators[0].isConsistent(slot, &p.rows, p.emitted)
	}
	hasAllRows := p.rows.first == 0 && p.rows.end > 0
	if p.closed {
		return hasAllRows
	}
	return hasAllRows && !isReady && p.emitted == 0
}

// isConsistent reports whether a slot's restored state can go on from the row next, and reads only rows that are held.
func (e *evaluator) isConsistent(slot uint32, rows *rowLog, next int) bool {
	if max(e.firstNeeded(slot, next), 0) < rows.first {
		return false
	}
	if e.usesPeers {
		if peers := e.peers.At(slot); !isAscending(peers.start, next, peers.end, rows.end) {
			return false
		}
	}
	for _, f := range e.functions {
		if !f.Function.Framed() {
			continue
		}
		if frame := f.frames.At(slot); max(frame.from, frame.to) > rows.end || frame.cut > frame.to {
			return false
		}
	}
	return true
}

func isAscending(numbers ...int) bool { return slices.IsSorted(numbers) }

// registerRestored puts restored partitions in the index, the ready queue, the timers and the holds.
func (o *Operator) registerRestored(slots []uint32) {
	// A key's partitions join the queue in order, and only the key's latest can be
	// outside the queue. Subtracting 1 wraps around, which sorts that partition last.
	slices.SortFunc(slots, func(a, b uint32) int {
		return cmp.Compare(o.partitions.At(a).queueOrder-1, o.partitions.At(b).queueOrder-1)
	})

	for _, slot := range slots {
		p := o.partitions.At(slot)
		o.index.Put(o.indexKey(slot), slot)
		o.pending += p.rows.end - p.emitted

		if p.queueOrder != 0 {
			o.ready.Push(slot)
		}
		if !p.closed {
			o.schedule(slot)
		}
		o.restoreHold(slot)
	}
}

func (o *Operator) restoreHold(slot uint32) {
	if o.holds == nil {
		return
	}
	p := o.partitions.At(slot)
	first := p.emitted
	if o.over.Whole { // the log is not in the order in which rows come out
		first = 0
	}
	for row := first; row < p.rows.end; row++ {
		o.hold(slot, p.rows.time(row))
	}
}

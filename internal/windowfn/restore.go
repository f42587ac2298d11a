package windowfn

import (
	"cmp"
	"errors"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/collate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// restore is what a restore needs besides the operator.
type restore struct {
	rows       *reorder.Restorer
	partitions slab.Array[storedPartition] // by slot
	parked     map[uint64]uint32           // the slots of the parked rows, by serial

	// These are of the section in hand.
	origin    int
	former    *operator.FormerSession
	migration *reorder.Migration

	values []value.Marked // scratch space for a stored row
}

// storedPartition is what a chain has of a partition besides its header.
type storedPartition struct {
	rows storedRows
	// hasTTLInEnd means that the header is from a section of the kind WindowFunctions,
	// in which a partition with no window ends a TTL after its last row.
	hasTTLInEnd bool
}

// accumulatorReader reads a slot's accumulators, as the kind of section has them.
type accumulatorReader func(set *aggregate.Single, r *wire.Reader, slot uint32)

func readChanges(set *aggregate.Single, r *wire.Reader, slot uint32) { set.ReadChanges(r, slot, nil) }

// ReadSection implements operator.Restorer.
func (o *Operator) ReadSection(section operator.Stored) error {
	if o.restore == nil {
		o.restore = &restore{rows: reorder.NewRestorer(o.waiting), parked: map[uint64]uint32{}}
	}
	o.turnTo(section.Session)
	o.restore.migration = section.Rows

	switch section.Kind {
	case wire.WindowFunctionsByKey:
		header := func(r *wire.Reader) { o.readSectionHeader(r, section.Origin) }
		return o.ReadKeyedSection(section, o.layout, header, o.readEntry)
	case wire.WindowFunctions:
		return o.readReleased(section.Content)
	}
	return operator.WrongKind(section.Kind)
}

func (o *Operator) readSectionHeader(r *wire.Reader, origin int) {
	frontier := r.Varint()
	joins := o.restore.origin != operator.OwnChain
	if joins {
		frontier = min(frontier, o.frontier)
	}
	if origin != o.restore.origin {
		o.restore.origin = origin
		o.restore.rows.BeginOrigin()
	}

	o.frontier = frontier
	o.enqueued = r.Uvarint()
	o.names.ReadLast(r, origin)
	o.restore.rows.ReadProgress(r)
	o.limit.readStall(r)
	o.rules.ReadCarryover(r, joins)
}

func (o *Operator) readEntry(e *operator.Entry) {
	switch e.Kind {
	case operator.WindowEntry:
		o.readPartition(e)
	case operator.WindowRemoved:
		name, _ := o.names.ReadName(&e.Reader)
		o.removeRestored(name)
	case operator.RowsEntry, operator.ParkedRowEntry:
		o.readWaitingRow(e)
	case operator.RowUnparked:
		o.dropRestoredParked(uint64(e.Varint()))
	case operator.KeyRemoved:
		o.restore.rows.Remove(o.isOfKey(e.EncodedKey))
	default:
		e.Fail()
	}
}

func (o *Operator) isValidRow(row reorder.Row) bool { return operator.IsValidRow(row, o.layout) }

func (o *Operator) readWaitingRow(e *operator.Entry) {
	row := o.restore.rows.ReadRow(&e.Reader, o.restore.migration, value.String(e.StoredKey))
	switch {
	case e.Err() != nil || !o.isValidRow(row):
		e.Fail()
	case e.Kind == operator.RowsEntry:
		o.restore.rows.Add(row)
	case o.restore.parked[row.Serial] == 0: // a base repeats rows
		o.restore.parked[row.Serial] = o.parked.add(row)
	}
}

func (o *Operator) dropRestoredParked(serial uint64) {
	if slot := o.restore.parked[serial]; slot != 0 {
		delete(o.restore.parked, serial)
		o.dropParked(slot, reorder.Row{})
		o.parked.slots.Recycle(slot)
	}
}

// slotOfName returns the slot of a restored partition, which is empty if the name is new.
func (o *Operator) slotOfName(name int64) uint32 {
	slot := o.names.Slot(name)
	if slot == 0 {
		slot = o.slots.Take()
		o.growTo(slot + 1)
		o.restore.partitions.Grow(slot + 1)
		o.names.Bind(name, slot)
	}
	return slot
}

func (o *Operator) removeRestored(name int64) {
	if slot := o.names.Slot(name); slot != 0 {
		o.names.Unbind(name)
		*o.restore.partitions.At(slot) = storedPartition{}
		o.release(slot)
	}
}

// readPartition reads what appendPartition wrote.
func (o *Operator) readPartition(e *operator.Entry) {
	name, _ := o.names.ReadName(&e.Reader)
	slot := o.slotOfName(name)
	if isDisplaced := e.Flag(); isDisplaced {
		o.displaced[slot] = struct{}{}
	}
	p := o.partitions.At(slot)
	p.events = int64(readInt(&e.Reader))
	if p.events == 0 {
		e.Fail()
	}
	o.readHeader(&e.Reader, slot, readChanges)
	o.readRows(&e.Reader, slot)
	p.last = readLastRow(&e.Reader, p.start)
	o.restore.partitions.At(slot).hasTTLInEnd = false

	o.buffer = o.buffer[:0]
	if o.fixed.IsSet() {
		o.buffer = windowspec.Span{Start: p.start, End: p.end}.AppendPrefix(o.buffer)
	}
	o.buffer = append(o.buffer, e.StoredKey...)
	o.keys.Free(p.key)
	p.key = o.keys.Put(value.Borrow(o.buffer))
}

// readHeader fills a slot with what appendHeader wrote. The number of the
// partition's last row, plus one, goes in savedEnd.
func (o *Operator) readHeader(r *wire.Reader, slot uint32, readAccumulators accumulatorReader) {
	p := o.partitions.At(slot)
	o.keys.Free(p.splitValues)
	p.splitValues = o.keys.Put(value.Borrow(r.Bytes()))
	p.reason = windowspec.CloseReason(r.Bytes())
	p.start = r.Varint()
	p.end = p.start + r.Varint()
	p.number = r.Uvarint()
	p.queueOrder = r.Uvarint()
	p.closed = r.Flag()
	p.emitted = readInt(r)
	p.sortedEnd = readInt(r)
	p.rows.first = readInt(r)
	p.savedEnd = readInt(r)

	if o.over.Whole {
		p.top.kinds.Readable = collate.KeySet(r.Uvarint())
		p.top.kinds.OnlyText = collate.KeySet(r.Uvarint())
		p.top.kinds.NotText = collate.KeySet(r.Uvarint())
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
		f.readState(r, slot, readAccumulators)
	}
}

// readState fills a slot with what appendState wrote.
func (f *function) readState(r *wire.Reader, slot uint32, readAccumulators accumulatorReader) {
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
		readAccumulators(f.accumulators, r, slot)
	}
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

// errJoinedBacklog refuses a join whose partitions would come out in no defined order.
var errJoinedBacklog = errors.New("some of its rows are due, and must come out before states are joined")

// FinishRestore implements operator.Restorer.
func (o *Operator) FinishRestore() error {
	if o.restore == nil {
		return nil
	}
	o.turnTo(nil)
	o.names.FinishRestore()

	var used []uint32
	for slot := uint32(1); slot < o.slots.End(); slot++ {
		p := o.partitions.At(slot)
		if p.events == 0 {
			continue
		}
		stored := o.restore.partitions.At(slot)
		if !o.decodeRows(p, &stored.rows) || !o.isConsistent(slot) {
			return wire.ErrMalformed
		}
		if p.queueOrder != 0 && o.restore.origin != operator.OwnChain {
			return errJoinedBacklog
		}
		if stored.hasTTLInEnd {
			o.takeTTLFromEnd(p)
			o.markChanged(slot) // what it has become depends on the settings and the watermark of today
		}
		o.measure(slot)
		used = append(used, slot)
	}
	o.registerRestored(o.joinPartitions(used))

	o.restore.rows.Finish()
	o.restore = nil
	o.putParkedRowsBack()
	return nil
}

// putParkedRowsBack puts the restored rows back in the buffer. Those of held keys will be parked again.
func (o *Operator) putParkedRowsBack() {
	for slot, row := range o.eachParkedSlot {
		o.waiting.PutBack(row)
		o.parked.saved.Add(slot)
		o.dropParked(slot, row)
	}
	o.parked = parkedRows{}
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
	slices.SortStableFunc(slots, func(a, b uint32) int {
		return cmp.Compare(o.partitions.At(a).queueOrder-1, o.partitions.At(b).queueOrder-1)
	})

	for _, slot := range slots {
		p := o.partitions.At(slot)
		o.indexRestored(slot)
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

// indexRestored makes a partition the latest of its key, unless it is displaced or an open one ends later.
func (o *Operator) indexRestored(slot uint32) {
	key := o.indexKey(slot)
	if o.fixed.IsSet() {
		o.spans.Add(windowspec.SpanOf(key))
	}
	if _, isDisplaced := o.displaced[slot]; isDisplaced {
		return
	}

	latest := slot
	if other := o.index.Find(slab.Hash(key), key).Slot; other != 0 && !o.partitions.At(other).closed {
		if o.partitions.At(other).end > o.partitions.At(slot).end {
			latest = other
			other = slot
		}
		o.displaced[other] = struct{}{}
	}
	o.index.Put(key, latest)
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

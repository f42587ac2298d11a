package windowfn

import (
	"cmp"
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
)

// A checkpoint has an entry for each row that has come to wait, and for each partition that has
// changed, with only the partition's new rows. A base repeats the older rows, a range
// at a time. Where two checkpoints have the same row, the later checkpoint counts.
// docs/internals.md gives the layout, and restore.go reads it.

// checkpointState says what belongs in the next checkpoint.
type checkpointState struct {
	changed      slab.Bitset         // by slot
	unsavedBytes int                 // an estimate
	repeated     map[uint32]rowRange // by slot, the rows that the base repeats
	names        operator.Names      // of partitions
	removals     operator.Removals

	nextToSweep uint32   // the first slot that the base in progress has not finished
	unswept     rowRange // that slot's remaining rows, once the base has begun on the slot

	restore  *restore // nil unless a restore is in progress
	maxSlots int      // see operator.Spec
}

// rowRange is the rows [from, to) of a partition.
type rowRange struct{ from, to int }

func (r rowRange) intersect(other rowRange) rowRange {
	from := max(r.from, other.from)
	to := min(r.to, other.to)
	return rowRange{from: from, to: max(from, to)}
}

// headerBytes is about the bytes that a partition takes besides its key, rows and accumulators.
const headerBytes = 64

// markChanged puts a partition in the next checkpoint.
func (o *Operator) markChanged(slot uint32) {
	o.horizonKnown = false
	if !o.changed.Add(slot) {
		return
	}
	o.unsavedBytes += headerBytes + len(o.keys.Get(o.partitions.At(slot).key))
	if !o.over.Whole {
		for _, f := range o.evaluators[0].functions {
			o.unsavedBytes += f.storedBytes(slot)
		}
	}
}

// ChangedBytes implements operator.Checkpointer.
func (o *Operator) ChangedBytes() int {
	return o.unsavedBytes + o.waiting.ChangedBytes() + o.parked.unsavedBytes
}

// BeginBase implements operator.Checkpointer.
func (o *Operator) BeginBase() {
	o.nextToSweep = 1
	o.unswept = rowRange{}
	o.waiting.BeginBase()
	o.parked.nextToSweep = 1
}

// SweepBase implements operator.Checkpointer.
func (o *Operator) SweepBase(bytes int) (complete bool) {
	o.repeated = map[uint32]rowRange{}
	limit := o.unsavedBytes + bytes
	for ; o.nextToSweep < o.slots.End(); o.nextToSweep++ {
		if o.unsavedBytes >= limit || !o.sweepPartition(o.nextToSweep, limit) {
			return false
		}
		o.unswept = rowRange{}
	}
	return o.parked.sweep(limit-o.unsavedBytes) && o.waiting.SweepBase(limit-o.unsavedBytes)
}

// sweepPartition repeats a partition's saved rows until unsavedBytes reaches the
// limit, and at least one row. It reports whether the base now has all those rows.
func (o *Operator) sweepPartition(slot uint32, limit int) (complete bool) {
	p := o.partitions.At(slot)
	if p.events == 0 {
		return true
	}
	o.markChanged(slot)
	if o.unswept == (rowRange{}) && !o.over.Whole {
		for _, f := range o.evaluators[0].functions {
			if f.accumulates() {
				o.unsavedBytes += f.accumulators.MarkUnsaved(slot)
			}
		}
	}

	saved := rowRange{from: p.rows.first, to: p.savedEnd}
	remaining := cmp.Or(o.unswept, saved).intersect(saved)
	end := remaining.from
	for end < remaining.to {
		o.unsavedBytes += p.rows.bytes(end, end+1)
		end++
		if o.unsavedBytes >= limit {
			break
		}
	}

	o.repeated[slot] = rowRange{from: remaining.from, to: end}
	o.unswept = rowRange{from: end, to: remaining.to}
	return end == remaining.to
}

// AppendChanges implements operator.Checkpointer.
func (o *Operator) AppendChanges(dst []byte) []byte {
	return o.AppendKeyedSection(dst, wire.WindowFunctionsByKey, o.appendSectionHeader, o.appendEntries)
}

func (o *Operator) appendSectionHeader(dst []byte) []byte {
	dst = binary.AppendVarint(dst, o.frontier)
	dst = binary.AppendUvarint(dst, o.enqueued)
	dst = o.names.AppendLast(dst)
	dst = o.waiting.AppendProgress(dst)
	return o.rules.AppendCarryover(o.limit.appendStall(dst))
}

func (o *Operator) appendEntries(dst []byte) []byte {
	dst = o.removals.Drain(dst)
	for row := range o.waiting.DrainChanges {
		dst = o.appendWaitingRow(dst, operator.RowsEntry, row)
	}
	for slot := range o.parked.changed.Drain() {
		dst = o.appendWaitingRow(dst, operator.ParkedRowEntry, o.parked.read(slot, o.values+1))
		o.parked.saved.Add(slot)
	}
	for slot := range o.changed.Drain() {
		dst = o.appendPartition(dst, slot)
	}

	o.unsavedBytes = 0
	o.parked.unsavedBytes = 0
	o.repeated = nil
	return dst
}

func (o *Operator) appendWaitingRow(dst []byte, kind operator.EntryKind, row reorder.Row) []byte {
	start := len(dst)
	dst = operator.BeginEntry(dst, kind, operator.StoredKey(row))
	dst = reorder.AppendRow(dst, row, o.values)
	return operator.EndEntry(dst, start)
}

func (o *Operator) appendPartition(dst []byte, slot uint32) []byte {
	p := o.partitions.At(slot)
	_, isDisplaced := o.displaced[slot]
	start := len(dst)
	dst = operator.BeginEntry(dst, operator.WindowEntry, o.keys.Get(p.key)[o.prefixBytes():])
	dst = binary.AppendVarint(dst, o.names.Of(slot))
	dst = wire.AppendFlag(dst, isDisplaced)
	dst = binary.AppendUvarint(dst, uint64(p.events))
	dst = o.appendHeader(dst, slot)

	held := rowRange{from: p.rows.first, to: p.rows.end}
	unsaved := rowRange{from: p.savedEnd, to: p.rows.end}
	dst = appendRows(dst, &p.rows, o.repeated[slot].intersect(held))
	dst = appendRows(dst, &p.rows, unsaved.intersect(held))
	p.savedEnd = p.rows.end
	return operator.EndEntry(p.last.appendTo(dst, p.start), start)
}

// appendHeader writes all of a partition that lies between its key and its rows.
func (o *Operator) appendHeader(dst []byte, slot uint32) []byte {
	p := o.partitions.At(slot)
	dst = wire.AppendString(dst, o.keys.Get(p.splitValues))
	dst = wire.AppendString(dst, string(p.reason))
	dst = binary.AppendVarint(dst, p.start)
	dst = binary.AppendVarint(dst, p.end-p.start)
	dst = binary.AppendUvarint(dst, p.number)
	dst = binary.AppendUvarint(dst, p.queueOrder)
	dst = wire.AppendFlag(dst, p.closed)
	dst = appendInts(dst, p.emitted, p.sortedEnd, p.rows.first, p.rows.end)

	if o.over.Whole {
		kinds := p.top.kinds
		return appendInts(dst, int(kinds.Readable), int(kinds.OnlyText), int(kinds.NotText))
	}

	e := o.evaluators[0]
	if e.usesPeers {
		peers := e.peers.At(slot)
		dst = appendInts(dst, peers.start, peers.end)
		dst = binary.AppendUvarint(dst, uint64(peers.denseRank))
	}
	for _, f := range e.functions {
		dst = f.appendState(dst, slot)
	}
	return dst
}

func appendRows(dst []byte, rows *rowLog, which rowRange) []byte {
	dst = appendInts(dst, which.from, which.to-which.from)
	for row := which.from; row < which.to; row++ {
		for column := range rows.width {
			dst = wire.AppendMarked(dst, rows.markedAt(row, column))
		}
	}
	return dst
}

func appendInts(dst []byte, numbers ...int) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

// storedBytes estimates what appendState writes besides the frame.
func (f *function) storedBytes(slot uint32) int {
	if f.accumulates() {
		return f.accumulators.ChangedSize(slot)
	}
	return 0
}

// appendState writes a function's state for one streamed partition.
func (f *function) appendState(dst []byte, slot uint32) []byte {
	if !f.Function.Framed() {
		return dst
	}
	frame := f.frames.At(slot)
	dst = appendInts(dst, frame.from, frame.to, frame.cut)
	dst = wire.AppendMarked(dst, frame.kept)
	if f.accumulates() {
		dst = f.accumulators.AppendChanges(dst, slot)
	}
	return dst
}

package windowfn

import (
	"iter"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Size implements operator.Inspector.
func (o *Operator) Size() operator.Size {
	partitions := o.slots.InUse()
	waiting := o.waiting.Len() + o.parked.count + o.pending
	if o.hasWindow {
		return operator.Size{Open: partitions, Waiting: waiting}
	}
	return operator.Size{Keys: partitions, Waiting: waiting}
}

// measure brings partitionBytes up to date after a change to a partition's rows or sliders.
func (o *Operator) measure(slot uint32) {
	p := o.partitions.At(slot)
	bytes := p.rows.heapBytes()
	if !o.over.Whole {
		for _, f := range o.evaluators[0].functions {
			if f.Function == windowspec.Aggregate && f.frames.At(slot).slider != nil {
				bytes += f.frames.At(slot).slider.heapBytes()
			}
		}
	}
	o.partitionBytes += bytes - p.heapBytes
	p.heapBytes = bytes
}

// Bytes implements operator.Inspector.
func (o *Operator) Bytes() int {
	bytes := o.waiting.Bytes() + o.parked.heapBytes() + o.limit.heapBytes()
	bytes += o.partitionBytes + o.partitions.Bytes() + o.slots.Bytes()
	bytes += o.keys.Bytes() + o.index.Bytes() + o.names.Bytes() + o.spans.Bytes()
	bytes += o.timers.Bytes() + o.expiries.Bytes() + o.ready.Bytes()
	bytes += o.closing.rows.heapBytes() + slab.SliceBytes(o.closing.numbers)
	if o.holds != nil {
		bytes += o.holds.Bytes()
	}
	for _, e := range o.evaluators {
		bytes += e.heapBytes()
	}
	return bytes
}

// SpareBytes implements operator.Inspector.
func (o *Operator) SpareBytes() int {
	parked := slab.Spare(o.parked.heapBytes(), o.parked.count, o.parked.slots.End())
	ofSlots := o.Bytes() - o.waiting.Bytes() - o.parked.heapBytes()
	return parked + slab.Spare(ofSlots, o.slots.InUse(), o.slots.End())
}

// Waiting implements operator.Inspector. It looks at every row that waits for the watermark.
func (o *Operator) Waiting(encodedKey string) (rows int) {
	for _, each := range []iter.Seq[reorder.Row]{o.waiting.Rows, o.eachParkedRow} {
		for row := range each {
			if o.keyOfRow(row) == encodedKey {
				rows++
			}
		}
	}
	return rows
}

// heapBytes estimates the heap that the evaluator holds, apart from its sliders.
func (e *evaluator) heapBytes() int {
	bytes := e.peers.Bytes()
	for _, f := range e.functions {
		bytes += f.frames.Bytes() + f.distinct.values.Bytes() + f.distinct.encodings.Bytes()
		if f.accumulators != nil {
			bytes += f.accumulators.Bytes()
		}
	}
	return bytes
}

// encodedKey returns a partition's encoded key, without the prefix of its window.
func (o *Operator) encodedKey(slot uint32) string { return o.indexKey(slot)[o.prefixBytes():] }

// Usage implements operator.Inspector.
func (o *Operator) Usage(yield func(operator.KeyUsage)) {
	for slot := uint32(1); slot < o.slots.End(); slot++ {
		p := o.partitions.At(slot)
		if p.events == 0 {
			continue
		}

		bytes := slab.SizeOf[partition]() + len(o.keys.Get(p.key)) + p.rows.bytes(p.rows.first, p.rows.end)
		for _, f := range o.evaluators[0].functions {
			if !o.over.Whole && f.accumulates() {
				bytes += f.accumulators.SlotBytes(slot)
			}
		}
		yield(operator.KeyUsage{
			EncodedKey: o.encodedKey(slot),
			Bytes:      bytes,
			Windows:    1,
		})
	}

	operator.MeasureWaiting(o.waiting.Rows, o.layout, yield)
	operator.MeasureWaiting(o.eachParkedRow, o.layout, yield)
}

// Show implements operator.Inspector.
func (o *Operator) Show(encodedKey string, out *operator.Output) []operator.WindowState {
	var found []operator.Result
	for _, slot := range o.partitionsOf(encodedKey) {
		p := o.partitions.At(slot)
		found = append(found, operator.Result{
			Slot:   slot,
			Start:  p.start,
			End:    p.end,
			Number: p.number,
		})
	}
	slices.SortFunc(found, operator.Result.Compare)

	var states []operator.WindowState
	for _, window := range found {
		p := o.partitions.At(window.Slot)
		out.AppendWindow(&window, encodedKey)
		states = append(states, operator.WindowState{Closed: p.closed, Rows: p.events})
	}
	return states
}

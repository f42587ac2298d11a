package aggregate

import (
	"cmp"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// accumulator is one aggregate's state for all slots. A slot starts empty.
type accumulator interface {
	// place gives the accumulator its field in the slots' tuples, if it needs one. It precedes every other call.
	place(tuples *slab.Tuples)
	// grow makes every slot below the given number usable.
	grow(slots uint32)
	// add accumulates rows of a batch. The rows have passed any FILTER, and only their sort keys can be NULL.
	add(rows []Row, in *input)
	// merge adds the state of one slot to another, and leaves the source slot as it is.
	merge(into, from uint32)
	// result returns the aggregate's value for a slot. It may build the value's text in scratch.
	result(slot uint32, scratch *[]byte) value.Value
	// clear makes a slot empty again.
	clear(slot uint32)
	// encode appends the stored form of a slot.
	encode(dst []byte, slot uint32) []byte
	// decode fills an empty slot with what encode wrote. It fails the reader on bytes that it cannot use.
	decode(r *wire.Reader, slot uint32)
	// heapBytes estimates the heap memory that the accumulator holds outside the tuples, given the number of slots.
	heapBytes(slots uint32) int
}

// columnar is an accumulator that deals with many slots faster than with one at a time.
type columnar interface {
	// appendResults appends the result of each slot. It may instead append nothing, and report false.
	appendResults(results *column.Column, slots []uint32) bool
	// clearAll makes each slot empty again.
	clearAll(slots []uint32)
}

// variableSize is an accumulator whose encoding can be much longer than a few words.
type variableSize interface {
	// encodedSize estimates the length of a slot's encoding.
	encodedSize(slot uint32) int
}

// collector is an accumulator that keeps many values, up to a Cap.
type collector interface {
	// isCapped reports whether a slot has left values out. It follows the slot's result.
	isCapped(slot uint32) bool
	// overheadBytes estimates the heap memory that a slot holds beyond the length of its encoding.
	overheadBytes(slot uint32) int
}

// textKeeper is an accumulator that keeps text in memory that it reuses.
type textKeeper interface {
	spareTextBytes() int
}

// swappable is an accumulator whose merge costs as much as the source slot holds.
type swappable interface {
	// keepLarger swaps the states of two slots if from holds more than into.
	keepLarger(into, from uint32)
}

// prefetchable is an accumulator whose state is not in the slots' tuples.
type prefetchable interface {
	// prefetch hints that a slot will be used soon.
	prefetch(slot uint32)
}

// inTuple stores a T, which has no pointers, in each slot's tuple. It provides four methods of an accumulator whose
// empty state is the zero T.
type inTuple[T any] struct{ slab.Field[T] }

func (f *inTuple[T]) place(tuples *slab.Tuples) { f.Field = slab.AddField[T](tuples) }

func (f *inTuple[T]) grow(slots uint32) { f.Grow(slots) }

func (f *inTuple[T]) heapBytes(uint32) int { return 0 }

func (f *inTuple[T]) clear(slot uint32) {
	var zero T
	*f.At(slot) = zero
}

// perSlot is inTuple for a T that has pointers, and so needs an array of its own.
type perSlot[T any] struct{ slab.Array[T] }

func (p *perSlot[T]) place(*slab.Tuples) {}

func (p *perSlot[T]) grow(slots uint32) { p.Grow(slots) }

func (p *perSlot[T]) prefetch(slot uint32) { slab.Prefetch(p.At(slot)) }

func (p *perSlot[T]) clear(slot uint32) {
	var zero T
	*p.At(slot) = zero
}

// Row assigns the row at an index of a batch to a slot.
type Row struct {
	Index, Slot uint32
}

// input is a batch as one accumulator sees it.
type input struct {
	args             []*column.Column
	times, positions []int64 // by row
}

func (in *input) arg(row Row) value.Value { return in.args[0].At(int(row.Index)) }

func (in *input) order(row Row) order {
	return order{time: in.times[row.Index], position: in.positions[row.Index]}
}

// order places a row among the rows of its window: by event time, and then by position in the input.
type order struct{ time, position int64 }

func (o order) compare(other order) int {
	return cmp.Or(cmp.Compare(o.time, other.time), cmp.Compare(o.position, other.position))
}

func (o order) before(other order) bool {
	return o.time < other.time || o.time == other.time && o.position < other.position
}

func (o order) encode(dst []byte) []byte {
	dst = wire.AppendVarint(dst, o.time)
	return wire.AppendVarint(dst, o.position)
}

func decodeOrder(r *wire.Reader) order { return order{time: r.Varint(), position: r.Varint()} }

// The directions in which an accumulator looks for a value. Multiplied by the result of a comparison, a direction
// gives a positive number if the first operand wins.
const (
	lowest  = -1
	highest = 1
)

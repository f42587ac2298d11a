package aggregate

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// Set holds the accumulators of a query's aggregates, for every slot.
type Set struct {
	accumulators []part       // by aggregate
	tuples       *slab.Tuples // the fixed-size part of their state
	fixedSize    int          // about the length of a slot's encoding, apart from what varies much

	// These list the accumulators that need more than the usual calls.
	outside      []prefetchable // are not in the tuples
	incrementals []incremental
	rewritten    []variableSize // vary much in length, and are not incremental

	slots   uint32                    // every slot below this number is usable
	marks   []slab.Array[value.Marks] // by aggregate; nil until a slot has marks
	scratch []byte
}

// part is an accumulator, with the same accumulator as each optional interface that it has.
type part struct {
	accumulator
	columnar    columnar
	incremental incremental
	collector   collector
}

func newPart(spec Spec, tuples *slab.Tuples) part {
	p := part{accumulator: spec.accumulator()}
	p.place(tuples)
	p.columnar, _ = p.accumulator.(columnar)
	p.incremental, _ = p.accumulator.(incremental)
	p.collector, _ = p.accumulator.(collector)
	return p
}

// NewSet returns a Set with no slots.
func NewSet(specs []Spec) *Set { return NewSetIn(new(slab.Tuples), specs) }

// NewSetIn is NewSet for a caller that has fields of its own in the slots' tuples. The tuples must not have grown.
// The Set then grows them, prefetches them whole, and counts them in Bytes.
func NewSetIn(tuples *slab.Tuples, specs []Spec) *Set {
	const fixedBytes = 8
	s := &Set{tuples: tuples, fixedSize: fixedBytes * len(specs)}
	for _, spec := range specs {
		acc := newPart(spec, tuples)
		s.accumulators = append(s.accumulators, acc)
		if outside, ok := acc.accumulator.(prefetchable); ok {
			s.outside = append(s.outside, outside)
		}
		if acc.incremental != nil {
			s.incrementals = append(s.incrementals, acc.incremental)
		} else if variable, ok := acc.accumulator.(variableSize); ok {
			s.rewritten = append(s.rewritten, variable)
		}
	}
	return s
}

// Grow makes every slot below n usable. A new slot is empty.
func (s *Set) Grow(n uint32) {
	s.slots = max(s.slots, n)
	s.tuples.Grow(n)
	for _, acc := range s.accumulators {
		acc.grow(n)
	}
	for i := range s.marks {
		s.marks[i].Grow(n)
	}
}

// Prefetch hints that a slot will be used soon.
func (s *Set) Prefetch(slot uint32) {
	s.tuples.Prefetch(slot)
	s.PrefetchOutsideTuple(slot)
}

// PrefetchOutsideTuple is Prefetch for a caller that has just used the slot's tuple.
func (s *Set) PrefetchOutsideTuple(slot uint32) {
	for _, acc := range s.outside {
		acc.prefetch(slot)
	}
}

// Add accumulates rows of the batch that args has loaded.
func (s *Set) Add(rows []Row, args *Arguments) {
	for i, acc := range s.accumulators {
		call := &args.calls[i]
		s.markRows(i, rows, call)
		acc.add(args.selectRows(call, rows), &call.in)
	}
}

// Merge moves the state of the slot from into another slot, and leaves from empty.
func (s *Set) Merge(into, from uint32) {
	for _, acc := range s.accumulators {
		if swapper, ok := acc.accumulator.(swappable); ok {
			swapper.keepLarger(into, from) // so that a chain of merges is not quadratic
		}
		acc.merge(into, from)
		acc.clear(from)
	}
	s.mergeMarks(into, from)
	s.clearMarks(from)
}

// Include adds the state of the slot from to another slot, and leaves from as it is.
func (s *Set) Include(into, from uint32) {
	for i := range s.accumulators {
		s.accumulators[i].merge(into, from)
	}
	s.mergeMarks(into, from)
}

// AppendResults appends each aggregate's result for a slot to its column.
func (s *Set) AppendResults(columns []column.Column, slot uint32) {
	for i := range s.accumulators {
		s.appendResult(&columns[i], i, slot)
	}
}

// AppendAllResults is AppendResults for each of some slots.
func (s *Set) AppendAllResults(columns []column.Column, slots []uint32) {
	for i, acc := range s.accumulators {
		results := &columns[i]
		if s.marks == nil && acc.columnar != nil && acc.columnar.appendResults(results, slots) {
			continue
		}
		for _, slot := range slots {
			s.appendResult(results, i, slot)
		}
	}
}

// Clear empties a slot.
func (s *Set) Clear(slot uint32) {
	for i := range s.accumulators {
		s.accumulators[i].clear(slot)
	}
	s.clearMarks(slot)
}

// ClearAll empties some slots.
func (s *Set) ClearAll(slots []uint32) {
	for _, acc := range s.accumulators {
		if acc.columnar != nil {
			acc.columnar.clearAll(slots)
			continue
		}
		for _, slot := range slots {
			acc.clear(slot)
		}
	}
	for _, slot := range slots {
		s.clearMarks(slot)
	}
}

// Size estimates the length of a slot's encoding.
func (s *Set) Size(slot uint32) int {
	size := s.fixedSize
	for _, acc := range s.rewritten {
		size += acc.encodedSize(slot)
	}
	for _, acc := range s.incrementals {
		size += acc.encodedSize(slot)
	}
	return size
}

// ResultSize estimates the length of a slot's results.
func (s *Set) ResultSize(slot uint32) int {
	size := s.fixedSize
	for _, acc := range s.rewritten {
		size += acc.encodedSize(slot)
	}
	for _, acc := range s.incrementals {
		switch acc := acc.(type) {
		case *distinctCount, *quantile:
		case *funnel:
			size += acc.resultSize(slot)
		default:
			size += acc.encodedSize(slot)
		}
	}
	return size
}

// SpareTextBytes returns the part of Bytes that has held text, and waits to be reused.
func (s *Set) SpareTextBytes() (bytes int) {
	for _, acc := range s.accumulators {
		if keeper, ok := acc.accumulator.(textKeeper); ok {
			bytes += keeper.spareTextBytes()
		}
	}
	return bytes
}

// Bytes estimates the heap memory that the Set holds.
func (s *Set) Bytes() int {
	bytes := s.tuples.Bytes()
	for _, acc := range s.accumulators {
		bytes += acc.heapBytes(s.slots)
	}
	for i := range s.marks {
		bytes += s.marks[i].Bytes()
	}
	return bytes
}

// SlotBytes estimates the heap memory that one slot holds.
func (s *Set) SlotBytes(slot uint32) int {
	bytes := s.Size(slot)
	for _, acc := range s.accumulators {
		if acc.collector != nil {
			bytes += acc.collector.overheadBytes(slot)
		}
	}
	return bytes
}

// Encode appends the stored form of a slot, without its marks.
func (s *Set) Encode(dst []byte, slot uint32) []byte {
	for _, acc := range s.accumulators {
		dst = acc.encode(dst, slot)
	}
	return dst
}

// Decode fills an empty slot with what Encode wrote. The caller must check the reader for an error.
func (s *Set) Decode(r *wire.Reader, slot uint32) {
	for _, acc := range s.accumulators {
		acc.decode(r, slot)
	}
}

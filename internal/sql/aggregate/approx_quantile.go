package aggregate

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"
	"github.com/axiomhq/hyperloglog"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// The sketches' methods fail only when two sketches have different parameters,
// or on a number out of range. Neither can happen here, so those errors are dropped.

// approxDistinct is a HyperLogLog of 2^14 registers: a standard error of 0.8%.
type approxDistinct struct {
	flat[distinctSketch]
	scratch []byte
}

type distinctSketch struct {
	*hyperloglog.Sketch
	inserts uint64
}

const denseSketchBytes = 1 << 14

func (a *approxDistinct) add(rows []Row, in *input) {
	for _, row := range rows {
		s := a.At(row.Slot)
		if s.Sketch == nil {
			s.Sketch = hyperloglog.New14()
		}
		a.scratch = AppendIdentity(a.scratch[:0], in.arg(0, row))
		s.Insert(a.scratch)
		s.inserts++
	}
}

func (a *approxDistinct) keepLarger(into, from uint32) {
	if large, small := a.At(into), a.At(from); large.inserts < small.inserts {
		*large, *small = *small, *large
	}
}

func (a *approxDistinct) merge(into, from uint32) {
	switch s, other := a.At(into), a.At(from); {
	case other.Sketch == nil:
	case s.Sketch == nil:
		*s = distinctSketch{other.Clone(), other.inserts}
	default:
		_ = s.Merge(other.Sketch)
		s.inserts += other.inserts
	}
}

func (a *approxDistinct) result(slot uint32, _ *[]byte) value.Value {
	if s := a.At(slot); s.Sketch != nil {
		return value.Int(int64(s.Estimate()))
	}
	return value.Int(0)
}

func (a *approxDistinct) size(slot uint32) int {
	return int(min(4*a.At(slot).inserts, denseSketchBytes))
}

func (a *approxDistinct) heap(slots uint32) int {
	return a.Bytes() + sampled(slots, func(slot uint32) int {
		s := a.At(slot)
		if s.Sketch == nil {
			return 0
		}
		a.scratch, _ = s.AppendBinary(a.scratch[:0])
		return min(112+2*len(a.scratch), denseSketchBytes) // as measured
	})
}

// sampled estimates a sum over all slots from a few. The libraries do not say what a
// sketch takes, but that has a bound, so no slot that is left out matters much.
func sampled(slots uint32, of func(slot uint32) int) (sum int) {
	const samples, goldenRatio = 64, 0x9e3779b9
	if slots <= samples {
		for slot := range slots {
			sum += of(slot)
		}
		return sum
	}
	for i := range uint32(samples) {
		sum += of(uint32(uint64(i*goldenRatio) * uint64(slots) >> 32))
	}
	return sum * int(slots) / samples
}

func (a *approxDistinct) encode(dst []byte, slot uint32) []byte {
	a.scratch = a.scratch[:0]
	if s := a.At(slot); s.Sketch != nil {
		a.scratch, _ = s.AppendBinary(a.scratch)
	}
	return wire.AppendString(binary.AppendUvarint(dst, a.At(slot).inserts), value.Borrow(a.scratch))
}

func (a *approxDistinct) decode(r *wire.Reader, slot uint32) {
	inserts := r.Uvarint()
	data := r.Bytes()
	if len(data) == 0 {
		return
	}
	*a.At(slot) = distinctSketch{hyperloglog.New14(), inserts}
	if a.At(slot).UnmarshalBinary(data) != nil {
		r.Fail()
	}
}

// approxQuantile is a DDSketch: within 1% of the value of the nearest rank.
type approxQuantile struct {
	flat[quantileSketch]
	q       float64
	bins    []bin
	scratch []byte
}

type quantileSketch struct {
	numbers *ddsketch.DDSketchWithExactSummaryStatistics
	unit    value.Unit // of numbers that are differences of epoch numbers
}

type bin struct{ value, count float64 }

var quantileMapping, _ = mapping.NewLogarithmicMapping(0.01)

// sketch returns a slot's, which is about to take numbers of a unit.
func (a *approxQuantile) sketch(slot uint32, unit value.Unit) *ddsketch.DDSketchWithExactSummaryStatistics {
	s := a.At(slot)
	if s.numbers == nil {
		s.numbers = ddsketch.NewDDSketchWithExactSummaryStatistics(quantileMapping, store.DefaultProvider)
	}
	s.unit = max(s.unit, unit)
	return s.numbers
}

func (a *approxQuantile) add(rows []Row, in *input) {
	for _, row := range rows {
		v := in.arg(0, row)
		if x := v.Number(); !x.IsNull() && math.Abs(x.Float64()) <= quantileMapping.MaxIndexableValue() {
			_ = a.sketch(row.Slot, v.Unit()).Add(x.Float64())
		}
	}
}

func (a *approxQuantile) keepLarger(into, from uint32) {
	if large, small := a.At(into), a.At(from); large.numbers == nil || small.numbers != nil && large.numbers.GetCount() < small.numbers.GetCount() {
		*large, *small = *small, *large
	}
}

func (a *approxQuantile) merge(into, from uint32) {
	if other := *a.At(from); other.numbers != nil {
		_ = a.sketch(into, other.unit).MergeWith(other.numbers)
	}
}

// NearestRank returns which of so many values, from 1, is the quantile q. It
// rounds up, or the 99th percentile of three values would be the middle one.
func NearestRank(q, count float64) float64 {
	const roundingError = 1e-9
	return max(1, math.Ceil(q*count-roundingError))
}

func (a *approxQuantile) result(slot uint32, scratch *[]byte) value.Value {
	s := a.At(slot)
	if s.numbers == nil {
		return value.Null
	}
	return value.Float(a.quantileOf(s.numbers)).In(s.unit, scratch)
}

func (a *approxQuantile) quantileOf(s *ddsketch.DDSketchWithExactSummaryStatistics) float64 {
	lowest, _ := s.GetMinValue()
	highest, _ := s.GetMaxValue()
	rank := NearestRank(a.q, s.GetCount()) // the library rounds ranks down
	if rank <= 1 {
		return lowest
	}
	a.bins = a.bins[:0]
	s.ForEach(func(x, count float64) bool {
		a.bins = append(a.bins, bin{x, count})
		return false
	})
	slices.SortFunc(a.bins, func(a, b bin) int { return cmp.Compare(a.value, b.value) })
	below := 0.0
	for _, b := range a.bins {
		below += b.count
		if below >= rank && rank < s.GetCount() {
			return min(max(b.value, lowest), highest)
		}
	}
	return highest
}

func (a *approxQuantile) size(slot uint32) int {
	if s := a.At(slot).numbers; s != nil {
		return 48 + 2*int(min(s.GetCount(), 2048))
	}
	return 0
}

func (a *approxQuantile) heap(slots uint32) int {
	return a.Bytes() + sampled(slots, func(slot uint32) int {
		s := a.At(slot).numbers
		if s == nil {
			return 0
		}
		a.scratch = a.scratch[:0]
		s.Encode(&a.scratch, true)
		return 12 * len(a.scratch) // as measured
	})
}

// encode puts any unit before the sketch, whose first byte is higher.
func (a *approxQuantile) encode(dst []byte, slot uint32) []byte {
	s := a.At(slot)
	a.scratch = a.scratch[:0]
	if s.unit != value.InSeconds {
		a.scratch = append(a.scratch, byte(s.unit))
	}
	if s.numbers != nil {
		s.numbers.Encode(&a.scratch, true)
	}
	return wire.AppendString(dst, value.Borrow(a.scratch))
}

func (a *approxQuantile) decode(r *wire.Reader, slot uint32) {
	data := r.Bytes()
	unit := value.InSeconds
	if len(data) > 0 && value.Unit(data[0]) <= value.InNanoseconds {
		unit = value.Unit(data[0])
		data = data[1:]
	}
	if len(data) > 0 && a.sketch(slot, unit).DecodeAndMergeWith(data) != nil {
		r.Fail()
	}
}

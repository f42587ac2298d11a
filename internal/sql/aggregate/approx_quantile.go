package aggregate

import (
	"cmp"
	"math"
	"slices"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// approxQuantile is the accumulator of approx_quantile: a DDSketch, whose result is within 1% of the value of the
// nearest rank.
//
// The library's Add and MergeWith fail only for a number out of range, or for sketches with different mappings.
// Neither can happen here, so those errors are ignored.
type approxQuantile struct {
	perSlot[quantileSketch]
	quantile float64
	bins     []bin // the buffer of quantileOf
	scratch  []byte
}

type quantileSketch struct {
	numbers *ddsketch.DDSketchWithExactSummaryStatistics // nil in an empty slot
	unit    value.Unit                                   // the numbers' unit, if they are differences of epoch numbers
}

type bin struct{ value, count float64 }

var quantileMapping, _ = mapping.NewLogarithmicMapping(0.01) // it fails only for an accuracy outside (0, 1)

func newApproxQuantile(s Spec) accumulator {
	quantile, _ := s.Quantile() // NewSpec has checked it
	return &approxQuantile{quantile: quantile}
}

// sketchFor returns the sketch of a slot that is about to take numbers of a unit. It allocates the sketch if need be.
func (a *approxQuantile) sketchFor(slot uint32, unit value.Unit) *ddsketch.DDSketchWithExactSummaryStatistics {
	s := a.At(slot)
	if s.numbers == nil {
		s.numbers = ddsketch.NewDDSketchWithExactSummaryStatistics(quantileMapping, store.DefaultProvider)
	}
	s.unit = max(s.unit, unit)
	return s.numbers
}

func (a *approxQuantile) add(rows []Row, in *input) {
	for _, row := range rows {
		v := in.arg(row)
		if x := v.Number(); !x.IsNull() && math.Abs(x.Float64()) <= quantileMapping.MaxIndexableValue() {
			_ = a.sketchFor(row.Slot, v.Unit()).Add(x.Float64())
		}
	}
}

func (a *approxQuantile) keepLarger(into, from uint32) {
	target := a.At(into)
	source := a.At(from)
	if source.numbers == nil {
		return
	}
	if target.numbers == nil || target.numbers.GetCount() < source.numbers.GetCount() {
		*target, *source = *source, *target
	}
}

func (a *approxQuantile) merge(into, from uint32) {
	if source := *a.At(from); source.numbers != nil {
		_ = a.sketchFor(into, source.unit).MergeWith(source.numbers)
	}
}

// NearestRank returns the rank, from 1, of the quantile q among count values. It rounds up, because otherwise the
// 99th percentile of three values would be the middle value.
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

// quantileOf walks a sketch's bins itself, because the library rounds ranks down. The first and last ranks are exact.
func (a *approxQuantile) quantileOf(s *ddsketch.DDSketchWithExactSummaryStatistics) float64 {
	least, _ := s.GetMinValue() // an empty sketch gives NaN, and so NULL
	greatest, _ := s.GetMaxValue()
	rank := NearestRank(a.quantile, s.GetCount())
	if rank <= 1 {
		return least
	}
	if rank >= s.GetCount() {
		return greatest
	}

	a.bins = a.bins[:0]
	s.ForEach(func(x, count float64) (stop bool) {
		a.bins = append(a.bins, bin{value: x, count: count})
		return false
	})
	slices.SortFunc(a.bins, func(a, b bin) int { return cmp.Compare(a.value, b.value) })

	cumulative := 0.0
	for _, b := range a.bins {
		cumulative += b.count
		if cumulative >= rank {
			return min(max(b.value, least), greatest)
		}
	}
	return greatest
}

func (a *approxQuantile) encodedSize(slot uint32) int {
	if s := a.At(slot).numbers; s != nil {
		return 48 + 2*int(min(s.GetCount(), 2048))
	}
	return 0
}

func (a *approxQuantile) heapBytes(slots uint32) int {
	return a.Bytes() + estimateSketchBytes(slots, func(slot uint32) int {
		s := a.At(slot).numbers
		if s == nil {
			return 0
		}
		a.scratch = a.scratch[:0]
		s.Encode(&a.scratch, omitMapping)
		return 12 * len(a.scratch) // a fit to measurements
	})
}

// omitMapping tells the library not to store the mapping, which is the same in every sketch.
const omitMapping = true

// encode writes a byte for the unit, unless that is seconds, and then the sketch. A sketch's first byte is higher
// than any unit.
func (a *approxQuantile) encode(dst []byte, slot uint32) []byte {
	s := a.At(slot)
	a.scratch = a.scratch[:0]
	if s.unit != value.InSeconds {
		a.scratch = append(a.scratch, byte(s.unit))
	}
	if s.numbers != nil {
		s.numbers.Encode(&a.scratch, omitMapping)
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
	if len(data) == 0 {
		return
	}

	if err := checkSketch(data); err != nil {
		r.Fail()
		return
	}
	if err := a.sketchFor(slot, unit).DecodeAndMergeWith(data); err != nil {
		r.Fail()
	}
}

package aggregate

import (
	"math"

	"github.com/DataDog/sketches-go/ddsketch"
	"github.com/DataDog/sketches-go/ddsketch/mapping"
	"github.com/DataDog/sketches-go/ddsketch/store"
	"github.com/axiomhq/hyperloglog"

	"github.com/sessionizer/sessionizer/internal/value"
	"github.com/sessionizer/sessionizer/internal/wire"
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
	bytes int // an estimate
}

const denseSketchBytes = 1 << 14

func (a *approxDistinct) add(rows []Row, in *input) {
	for _, row := range rows {
		s := a.At(row.Slot)
		if s.Sketch == nil {
			s.Sketch = hyperloglog.New14()
		}
		a.scratch = appendIdentity(a.scratch[:0], in.arg(0, row))
		s.Insert(a.scratch)
		s.bytes += 4
	}
}

func (a *approxDistinct) merge(into, from uint32) {
	large, small := a.At(into), a.At(from)
	if large.Sketch == nil {
		*large = *small
	} else if small.Sketch != nil {
		_ = large.Merge(small.Sketch)
		large.bytes += small.bytes
	}
}

func (a *approxDistinct) result(slot uint32, _ *[]byte) value.Value {
	if s := a.At(slot); s.Sketch != nil {
		return value.Int(int64(s.Estimate()))
	}
	return value.Int(0)
}

func (a *approxDistinct) size(slot uint32) int { return min(a.At(slot).bytes, denseSketchBytes) }

func (a *approxDistinct) encode(dst []byte, slot uint32) []byte {
	a.scratch = a.scratch[:0]
	if s := a.At(slot); s.Sketch != nil {
		a.scratch, _ = s.AppendBinary(a.scratch)
	}
	return wire.AppendString(dst, value.Borrow(a.scratch))
}

func (a *approxDistinct) decode(r *wire.Reader, slot uint32) {
	data := r.Bytes()
	if len(data) == 0 {
		return
	}
	*a.At(slot) = distinctSketch{hyperloglog.New14(), len(data)}
	if a.At(slot).UnmarshalBinary(data) != nil {
		r.Fail()
	}
}

// approxQuantile is a DDSketch: within 1% of a value of the right rank.
type approxQuantile struct {
	flat[*ddsketch.DDSketchWithExactSummaryStatistics]
	q       float64
	scratch []byte
}

var quantileMapping, _ = mapping.NewLogarithmicMapping(0.01)

func (a *approxQuantile) sketch(slot uint32) *ddsketch.DDSketchWithExactSummaryStatistics {
	if *a.At(slot) == nil {
		*a.At(slot) = ddsketch.NewDDSketchWithExactSummaryStatistics(quantileMapping, store.DefaultProvider)
	}
	return *a.At(slot)
}

func (a *approxQuantile) add(rows []Row, in *input) {
	for _, row := range rows {
		if x := in.arg(0, row).Number(); !x.IsNull() && math.Abs(x.Float64()) <= quantileMapping.MaxIndexableValue() {
			_ = a.sketch(row.Slot).Add(x.Float64())
		}
	}
}

func (a *approxQuantile) merge(into, from uint32) {
	if s := *a.At(from); s != nil {
		_ = a.sketch(into).MergeWith(s)
	}
}

func (a *approxQuantile) result(slot uint32, _ *[]byte) value.Value {
	s := *a.At(slot)
	if s == nil {
		return value.Null
	}
	var x float64
	switch a.q {
	case 0:
		x, _ = s.GetMinValue()
	case 1:
		x, _ = s.GetMaxValue()
	default:
		x, _ = s.GetValueAtQuantile(a.q)
	}
	return value.Float(x)
}

func (a *approxQuantile) size(slot uint32) int {
	if s := *a.At(slot); s != nil {
		return 48 + 2*int(min(s.GetCount(), 2048))
	}
	return 0
}

func (a *approxQuantile) encode(dst []byte, slot uint32) []byte {
	a.scratch = a.scratch[:0]
	if s := *a.At(slot); s != nil {
		s.Encode(&a.scratch, true)
	}
	return wire.AppendString(dst, value.Borrow(a.scratch))
}

func (a *approxQuantile) decode(r *wire.Reader, slot uint32) {
	if data := r.Bytes(); len(data) > 0 && a.sketch(slot).DecodeAndMergeWith(data) != nil {
		r.Fail()
	}
}

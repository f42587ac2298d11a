package aggregate

import (
	"encoding/binary"

	"github.com/axiomhq/hyperloglog"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// approxDistinct is the accumulator of approx_distinct: a HyperLogLog sketch with a standard error of 0.8%.
//
// The library's Merge and AppendBinary fail only for a sketch of another precision. decode refuses such a sketch, so
// those errors are ignored.
type approxDistinct struct {
	perSlot[distinctSketch]
	scratch []byte
}

type distinctSketch struct {
	*hyperloglog.Sketch        // nil in an empty slot
	inserts             uint64 // the number of values added, from which sizes are estimated
}

const (
	sketchPrecision  = 14 // as in hyperloglog.New14
	denseSketchBytes = 1 << sketchPrecision
)

func (a *approxDistinct) add(rows []Row, in *input) {
	for _, row := range rows {
		s := a.At(row.Slot)
		if s.Sketch == nil {
			s.Sketch = hyperloglog.New14()
		}
		a.scratch = AppendDistinctKey(a.scratch[:0], in.arg(row))
		s.Insert(a.scratch)
		s.inserts++
	}
}

func (a *approxDistinct) keepLarger(into, from uint32) {
	target := a.At(into)
	source := a.At(from)
	if target.inserts < source.inserts {
		*target, *source = *source, *target
	}
}

func (a *approxDistinct) merge(into, from uint32) {
	source := a.At(from)
	if source.Sketch == nil {
		return
	}

	target := a.At(into)
	if target.Sketch == nil {
		*target = distinctSketch{Sketch: source.Clone(), inserts: source.inserts}
		return
	}
	_ = target.Merge(source.Sketch)
	target.inserts += source.inserts
}

func (a *approxDistinct) result(slot uint32, _ *[]byte) value.Value {
	if s := a.At(slot); s.Sketch != nil {
		return value.Int(int64(s.Estimate()))
	}
	return value.Int(0)
}

func (a *approxDistinct) encodedSize(slot uint32) int {
	return int(min(4*a.At(slot).inserts, denseSketchBytes))
}

func (a *approxDistinct) heapBytes(slots uint32) int {
	return a.Bytes() + estimateSketchBytes(slots, func(slot uint32) int {
		s := a.At(slot)
		if s.Sketch == nil {
			return 0
		}
		a.scratch, _ = s.AppendBinary(a.scratch[:0])
		return min(112+2*len(a.scratch), denseSketchBytes) // a fit to measurements
	})
}

// estimateSketchBytes estimates the total size of all slots' sketches from a few of them. The libraries do not say
// what a sketch takes, but a sketch's size has a bound, so no slot that is left out matters much.
func estimateSketchBytes(slots uint32, bytesOf func(slot uint32) int) (bytes int) {
	const (
		probes      = 64
		goldenRatio = 0x9e3779b9 // as a 32-bit fraction; its multiples spread evenly
	)
	if slots <= probes {
		for slot := range slots {
			bytes += bytesOf(slot)
		}
		return bytes
	}

	for i := range uint32(probes) {
		bytes += bytesOf(uint32(uint64(i*goldenRatio) * uint64(slots) >> 32))
	}
	return bytes * int(slots) / probes
}

func (a *approxDistinct) encode(dst []byte, slot uint32) []byte {
	s := a.At(slot)
	a.scratch = a.scratch[:0]
	if s.Sketch != nil {
		a.scratch, _ = s.AppendBinary(a.scratch)
	}
	dst = binary.AppendUvarint(dst, s.inserts)
	return wire.AppendString(dst, value.Borrow(a.scratch))
}

func (a *approxDistinct) decode(r *wire.Reader, slot uint32) {
	const precisionAt = 1 // in the library's header, after the version
	inserts := r.Uvarint()
	data := r.Bytes()
	if len(data) == 0 {
		return
	}

	sketch := hyperloglog.New14()
	if err := sketch.UnmarshalBinary(data); err != nil || data[precisionAt] != sketchPrecision {
		r.Fail()
		return
	}
	*a.At(slot) = distinctSketch{Sketch: sketch, inserts: inserts}
}

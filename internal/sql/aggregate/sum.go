package aggregate

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// sum is the accumulator of sum.
type sum struct {
	inTuple[total]
	totals
}

func (s *sum) add(rows []Row, in *input) {
	kinds := in.args[0].AllKinds()
	bits := in.args[0].AllBits()
	for _, row := range rows {
		t := s.At(row.Slot)
		// The path for integers makes no call, so that the cache misses of several rows overlap.
		if kinds[row.Index] == value.KindInt && t.addScaled(bits[row.Index], 0) {
			continue
		}
		s.addValue(t, in.arg(row))
	}
}

func (s *sum) merge(into, from uint32) { s.addTotal(s.At(into), s.At(from)) }

func (s *sum) result(slot uint32, scratch *[]byte) value.Value { return s.value(s.At(slot), scratch) }

// appendResults serves only totals that are plain integers, or empty.
func (s *sum) appendResults(results *column.Column, slots []uint32) bool {
	first := results.Len()
	sums := results.Extend(value.KindInt, len(slots))
	for i, slot := range slots {
		switch t := s.At(slot); {
		case t.isInteger():
			sums[i] = t.bits()
		case t.form == empty:
			results.Set(first+i, value.KindNull, 0)
		default:
			results.Truncate(first)
			return false
		}
	}
	return true
}

func (s *sum) clearAll(slots []uint32) {
	for _, slot := range slots {
		s.clear(slot)
	}
}

func (s *sum) clear(slot uint32) {
	t := s.At(slot)
	s.release(t)
	*t = total{}
}

func (s *sum) heapBytes(uint32) int { return s.wide.Bytes() }

func (s *sum) encode(dst []byte, slot uint32) []byte {
	t := s.At(slot)
	if t.isInteger() { // this spares the usual total a call
		return wire.AppendVarint(append(dst, storedInteger), t.bits())
	}
	return s.encodeTotal(dst, t)
}

func (s *sum) decode(r *wire.Reader, slot uint32) { s.decodeTotal(r, s.At(slot)) }

// average is the accumulator of avg.
type average struct {
	inTuple[mean]
	totals
}

type mean struct {
	n     uint64
	total total
}

func (a *average) add(rows []Row, in *input) {
	for _, row := range rows {
		m := a.At(row.Slot)
		if a.addValue(&m.total, in.arg(row)) {
			m.n++
		}
	}
}

func (a *average) merge(into, from uint32) {
	a.At(into).n += a.At(from).n
	a.addTotal(&a.At(into).total, &a.At(from).total)
}

func (a *average) result(slot uint32, scratch *[]byte) value.Value {
	m := a.At(slot)
	if m.n == 0 {
		return value.Null
	}
	return value.Float(a.float(&m.total)/float64(m.n)).In(m.total.unit, scratch)
}

func (a *average) clear(slot uint32) {
	a.release(&a.At(slot).total)
	a.inTuple.clear(slot)
}

func (a *average) heapBytes(uint32) int { return a.wide.Bytes() }

func (a *average) encode(dst []byte, slot uint32) []byte {
	m := a.At(slot)
	dst = binary.AppendUvarint(dst, m.n)
	return a.encodeTotal(dst, &m.total)
}

func (a *average) decode(r *wire.Reader, slot uint32) {
	m := a.At(slot)
	m.n = r.Uvarint()
	a.decodeTotal(r, &m.total)
}

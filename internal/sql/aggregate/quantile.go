package aggregate

import (
	"math"
	"math/bits"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// quantile is the accumulator of median and quantile_cont.
//
// A slot counts the copies of each distinct number, so only the distinct numbers are capped. Beyond the Cap, a slot
// clears the lowest bits of all its numbers: the fewest bits that bring it within the Cap. So every row still counts,
// and the result is close, in whatever order the rows came. Times count only in a slot that has no other number.
type quantile struct {
	perSlot[countedNumbers]
	fractions Fractions
	limit     Cap
	bytes     int // the heap memory of all slots' distributions
}

// countedNumbers is the state of one slot.
type countedNumbers struct {
	Distribution
	measure     Measure
	clearedBits uint8
	// added is what the next checkpoint needs of many numbers. It is nil if that checkpoint needs them all.
	added *additions
}

// maxClearedBits leaves only a number's sign, so that all numbers are 0.
const maxClearedBits = 63

// maxCopies bounds a stored count, so that no total overflows.
const maxCopies = 1 << 44

func newQuantile(s Spec) accumulator {
	fractions, _ := s.Fractions() // NewSpec has checked them
	return &quantile{fractions: fractions, limit: s.Cap}
}

// clearBits rounds a number toward 0. It keeps the order of numbers, and never gives -0.
func clearBits(x float64, count uint8) float64 {
	return math.Float64frombits(math.Float64bits(x)>>count<<count) + 0
}

func (q *quantile) add(rows []Row, in *input) {
	for _, row := range rows {
		held := q.At(row.Slot)
		if x, measure, ok := q.fractions.Read(in.arg(row)); ok && q.admit(held, measure, 0) {
			q.insert(held, bucket{number: x, count: 1})
		}
	}
}

// admit prepares a slot for some numbers whose lowest bits have been cleared, and reports whether they count.
func (q *quantile) admit(held *countedNumbers, measure Measure, clearedBits uint8) bool {
	switch {
	case held.Len() == 0:
		held.measure = measure
	case measure.IsTime && !held.measure.IsTime:
		return false
	case held.measure.IsTime && !measure.IsTime:
		q.empty(held)
	}

	held.measure = Measure{IsTime: measure.IsTime, Unit: max(held.measure.Unit, measure.Unit)}
	if clearedBits > held.clearedBits {
		q.coarsen(held, clearedBits)
	}
	return true
}

func (q *quantile) insert(held *countedNumbers, b bucket) {
	q.bytes -= held.Bytes()
	held.Add(clearBits(b.number, held.clearedBits), b.count)
	q.bytes += held.Bytes()

	if held.added != nil {
		held.added.count++
		held.added.encoded = b.encode(held.added.encoded)
		if held.added.count > held.distinct {
			held.added = nil
		}
	}

	if held.distinct > q.limit.Values && held.clearedBits < maxClearedBits {
		clearedBits := held.clearedBits + 1
		for clearedBits < maxClearedBits && held.distinctWithout(clearedBits) > q.limit.Values {
			clearedBits++
		}
		q.coarsen(held, clearedBits)
	}
}

// distinctWithout returns how many distinct numbers the slot would have with so many bits cleared.
func (n *countedNumbers) distinctWithout(clearedBits uint8) (distinct int) {
	previous := math.NaN()
	for b := range n.buckets {
		if x := clearBits(b.number, clearedBits); x != previous {
			previous = x
			distinct++
		}
	}
	return distinct
}

func (q *quantile) coarsen(held *countedNumbers, clearedBits uint8) {
	var coarse Distribution
	for b := range held.buckets {
		coarse.Add(clearBits(b.number, clearedBits), b.count)
	}
	q.bytes += coarse.Bytes() - held.Bytes()
	held.Distribution = coarse
	held.clearedBits = clearedBits
}

func (q *quantile) keepLarger(into, from uint32) {
	target := q.At(into)
	source := q.At(from)
	if target.distinct < source.distinct {
		*target, *source = *source, *target
		target.added = nil
	}
}

func (q *quantile) merge(into, from uint32) {
	target := q.At(into)
	source := q.At(from)
	if source.Len() == 0 || !q.admit(target, source.measure, source.clearedBits) {
		return
	}
	for b := range source.buckets {
		q.insert(target, b)
	}
}

func (q *quantile) result(slot uint32, scratch *[]byte) value.Value {
	held := q.At(slot)
	return q.fractions.Of(&held.Distribution, held.measure, scratch)
}

func (q *quantile) isCapped(slot uint32) bool { return q.At(slot).clearedBits > 0 }

func (q *quantile) clear(slot uint32) { q.empty(q.At(slot)) }

func (q *quantile) empty(held *countedNumbers) {
	q.bytes -= held.Bytes()
	held.reset()
	q.bytes += held.Bytes()
	*held = countedNumbers{Distribution: held.Distribution}
}

func (q *quantile) heapBytes(uint32) int { return q.Bytes() + q.bytes }

func (q *quantile) overheadBytes(slot uint32) int { return q.At(slot).Bytes() - q.encodedSize(slot) }

func (q *quantile) encodedSize(slot uint32) int {
	const bucketBytes = 10
	return bucketBytes * q.At(slot).distinct
}

// encode writes a count and, unless that is 0, the measure, the cleared bits and the buckets.
func (q *quantile) encode(dst []byte, slot uint32) []byte {
	held := q.At(slot)
	dst = held.appendHeader(dst, held.distinct)
	for b := range held.buckets {
		dst = b.encode(dst)
	}
	return dst
}

func (n *countedNumbers) appendHeader(dst []byte, buckets int) []byte {
	dst = wire.AppendUvarint(dst, uint64(buckets))
	if buckets == 0 {
		return dst
	}
	dst = wire.AppendFlag(dst, n.measure.IsTime)
	return append(dst, byte(n.measure.Unit), n.clearedBits)
}

// encode reverses the number's bytes, so that one with few digits is short.
func (b bucket) encode(dst []byte) []byte {
	dst = wire.AppendUvarint(dst, bits.ReverseBytes64(math.Float64bits(b.number)))
	return wire.AppendUvarint(dst, uint64(b.count))
}

func (q *quantile) decode(r *wire.Reader, slot uint32) {
	buckets := r.Count()
	if buckets == 0 {
		return
	}
	measure := Measure{IsTime: r.Flag(), Unit: value.Unit(r.Byte())}
	clearedBits := r.Byte()
	held := q.At(slot)
	if measure.Unit > value.InNanoseconds || clearedBits > maxClearedBits || !q.admit(held, measure, clearedBits) {
		r.Fail()
		return
	}

	for range buckets {
		x := math.Float64frombits(bits.ReverseBytes64(r.Uvarint()))
		count := r.Uvarint()
		if value.Float(x).IsNull() || count == 0 || count > maxCopies || held.Len() > maxCopies {
			r.Fail()
			return
		}
		q.insert(held, bucket{number: x, count: int64(count)})
	}
}

func (q *quantile) changedSize(slot uint32) int {
	if added := q.At(slot).added; added != nil {
		return len(added.encoded)
	}
	return q.encodedSize(slot)
}

func (q *quantile) prefetchChanges(uint32) {}

func (q *quantile) appendChanges(dst []byte, slot uint32) (_ []byte, onlyAdditions bool) {
	held := q.At(slot)
	added := held.added
	if added == nil {
		dst = q.encode(dst, slot)
	} else {
		dst = held.appendHeader(dst, added.count)
		dst = append(dst, added.encoded...)
	}
	q.markSaved(slot)
	return dst, added != nil
}

func (q *quantile) markSaved(slot uint32) {
	held := q.At(slot)
	held.added = held.added.restart(held.distinct)
}

func (q *quantile) markUnsaved(slot uint32) { q.At(slot).added = nil }

package aggregate

import (
	"cmp"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// minMax is the accumulator of min, max, min_by and max_by. Among equal values the earliest row wins.
//
// With no schema, "9" and "10" may be prices or product codes. Values are therefore ordered as the numbers or times
// that they read as, and other values are left out. But if all the values are strings, and some read as neither, the
// order is by text. Which order holds is known only at the end, so a slot keeps the best value by each order.
type minMax struct {
	cells
	direction int // lowest or highest
	times     timetext.Format
	numbers   inTuple[numberExtremum]
	texts     slab.Array[extremum] // grown only once hasTexts is true
	hasTexts  bool                 // whether any slot has seen a string
	slots     uint32
}

func newMin(s Spec) accumulator { return &minMax{direction: lowest, times: s.Times} }

func newMax(s Spec) accumulator { return &minMax{direction: highest, times: s.Times} }

// extremum is the best row so far, by one order.
type extremum struct {
	rank    sample // the value that is compared
	payload cell   // the result, or NULL if the rank is the result
}

// numberExtremum is the best row by number or time, with the sorts of value that the slot has seen.
type numberExtremum struct {
	extremum
	seen byte
}

// The bits of numberExtremum.seen, which are stored.
const (
	sawString    = 1 << iota // a string, an object or an array
	sawPlainText             // such a value that is neither a number nor a time
	sawOther                 // any other kind of value

	sawAll = sawString | sawPlainText | sawOther
)

// candidate is an extremum whose values are not in cells.
type candidate struct {
	rank, payload value.Value
	order         order
}

func (m *minMax) place(tuples *slab.Tuples) { m.numbers.place(tuples) }

func (m *minMax) grow(slots uint32) {
	m.slots = max(m.slots, slots)
	m.numbers.grow(slots)
	if m.hasTexts {
		m.texts.Grow(slots)
	}
}

func byNumber(a, b value.Value) int {
	order, _ := value.Compare(a, b)
	return order
}

// offer replaces an extremum with a candidate that beats it.
func (m *minMax) offer(held *extremum, c candidate, compare func(a, b value.Value) int) {
	if c.rank.IsNull() {
		return
	}
	if !held.rank.cell.isNull() {
		advantage := compare(c.rank, m.get(&held.rank.cell)) * m.direction
		if advantage < 0 {
			return
		}
		if advantage == 0 && c.order.compare(held.rank.order) > 0 {
			return
		}
	}
	m.store(held, c)
}

func (m *minMax) offerText(slot uint32, c candidate) {
	if !m.hasTexts {
		m.hasTexts = true
		m.grow(m.slots)
	}
	m.offer(m.texts.At(slot), c, value.CompareText)
}

func (m *minMax) store(held *extremum, c candidate) {
	m.setSample(&held.rank, c.rank, c.order)
	m.set(&held.payload, c.payload)
}

func (m *minMax) load(held *extremum) candidate {
	return candidate{
		rank:    m.get(&held.rank.cell),
		payload: m.get(&held.payload),
		order:   held.rank.order,
	}
}

// textExtremum returns a slot's best row by text, or nil if the slot has seen no string.
func (m *minMax) textExtremum(slot uint32) *extremum {
	if m.numbers.At(slot).seen&sawString == 0 {
		return nil
	}
	return m.texts.At(slot)
}

func (m *minMax) add(rows []Row, in *input) {
	ranks := in.args[len(in.args)-1]
	hasFormat := m.times != timetext.Format{}
	for _, row := range rows {
		held := m.numbers.At(row.Slot)
		if !hasFormat && m.beatsInteger(held, ranks, int(row.Index)) {
			continue
		}

		c := candidate{rank: ranks.At(int(row.Index)), order: in.order(row)}
		if len(in.args) == 2 {
			c.payload = in.arg(row)
		}
		if hasFormat {
			c = m.applyFormat(c)
		}

		if c.rank.HasText() {
			held.seen |= sawString
			m.offerText(row.Slot, c)
			if !c.rank.IsTimestamp() && !c.rank.IsNumeric() {
				held.seen |= sawPlainText
				continue
			}
		} else {
			held.seen |= sawOther
		}
		m.offer(&held.extremum, c, byNumber)
	}
}

// beatsInteger is the fast path. It reports whether a slot and a row both have an integer, and the slot's is better.
func (m *minMax) beatsInteger(held *numberExtremum, ranks *column.Column, row int) bool {
	if held.rank.cell.kind != value.KindInt || ranks.Kind(row) != value.KindInt {
		return false
	}
	return cmp.Compare(held.rank.cell.bits(), ranks.Bits(row)) == m.direction
}

// applyFormat ranks a value that only the time format can read as that time. The result stays the value as it came.
func (m *minMax) applyFormat(c candidate) candidate {
	if rank := c.rank.Ordered(m.times); rank.Kind != c.rank.Kind {
		c.payload = cmp.Or(c.payload, c.rank)
		c.rank = rank
	}
	return c
}

func (m *minMax) merge(into, from uint32) {
	held := m.numbers.At(into)
	other := m.numbers.At(from)
	held.seen |= other.seen
	m.offer(&held.extremum, m.load(&other.extremum), byNumber)
	if text := m.textExtremum(from); text != nil {
		m.offerText(into, m.load(text))
	}
}

func (m *minMax) result(slot uint32, _ *[]byte) value.Value {
	held := m.numbers.At(slot)
	best := m.load(&held.extremum)
	if held.seen == sawString|sawPlainText {
		best = m.load(m.textExtremum(slot))
	}

	if best.payload.IsNull() {
		return best.rank
	}
	return best.payload
}

func (m *minMax) clear(slot uint32) {
	if text := m.textExtremum(slot); text != nil {
		m.store(text, candidate{})
	}
	held := m.numbers.At(slot)
	m.store(&held.extremum, candidate{})
	held.seen = 0
}

func (m *minMax) encodedSize(slot uint32) int {
	const extremumOverhead = 24
	size := extremumOverhead + m.textSize(&m.numbers.At(slot).payload)
	if text := m.textExtremum(slot); text != nil {
		size += extremumOverhead + 2*m.textSize(&text.rank.cell) + m.textSize(&text.payload)
	}
	return size
}

func (m *minMax) heapBytes(uint32) int { return m.texts.Bytes() + m.arena.Bytes() }

func (m *minMax) encode(dst []byte, slot uint32) []byte {
	held := m.numbers.At(slot)
	dst = append(dst, held.seen)
	dst = m.encodeExtremum(dst, &held.extremum)
	if text := m.textExtremum(slot); text != nil {
		dst = m.encodeExtremum(dst, text)
	}
	return dst
}

func (m *minMax) encodeExtremum(dst []byte, e *extremum) []byte {
	dst = m.encodeSample(dst, &e.rank)
	return appendValue(dst, m.get(&e.payload))
}

func (m *minMax) decode(r *wire.Reader, slot uint32) {
	seen := r.Byte()
	if seen > sawAll {
		r.Fail()
		return
	}
	held := m.numbers.At(slot)
	held.seen = seen
	m.store(&held.extremum, m.applyFormat(decodeCandidate(r)))
	if seen&sawString == 0 {
		return
	}

	text := decodeCandidate(r)
	m.offerText(slot, text)
	// If the text was stored under another time format, it may read as a time now.
	if asTime := m.applyFormat(text); asTime.rank.Kind == value.KindTime {
		held.seen |= sawOther
		m.offer(&held.extremum, asTime, byNumber)
	}
}

func decodeCandidate(r *wire.Reader) (c candidate) {
	c.rank, c.order = decodeSample(r)
	c.payload = decodeValue(r)
	return c
}

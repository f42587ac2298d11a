package aggregate

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/value"
	"github.com/sessionizer/sessionizer/internal/wire"
)

// extreme is min and min_by (sign -1), or max and max_by (sign 1). Of equal
// values the earliest wins.
//
// With no schema, "9" and "10" may be prices or product codes. A window whose
// values all read as numbers is ordered by number. If some do not, its strings
// are ordered as text and its other values are left out. Which holds is known
// only at the end, so there is a leader for each order.
type extreme struct {
	cells
	sign     int
	numbers  flat[leader]
	texts    flat[textLeader] // grown only once a string has come
	hasTexts bool
	slots    uint32
}

type leader struct {
	rank    sample // what is compared
	payload cell   // the result, if that is not the rank
}

type textLeader struct {
	leader
	decides bool // some string was no number
}

// candidate is a leader outside of storage.
type candidate struct {
	rank, payload value.Value
	order         order
}

func (e *extreme) grow(slots uint32) {
	e.slots = max(e.slots, slots)
	e.numbers.grow(slots)
	if e.hasTexts {
		e.texts.grow(slots)
	}
}

func (e *extreme) prefetch(slot uint32) { e.numbers.prefetch(slot) }

// byNumber orders times by their instant, and other values as numbers.
func byNumber(a, b value.Value) int {
	if a.Kind == value.KindString && b.Kind == value.KindString {
		a = a.Number()
	}
	order, _ := value.Compare(a, b)
	return order
}

func byText(a, b value.Value) int { return strings.Compare(a.Text, b.Text) }

func (e *extreme) offer(held *leader, c candidate, compare func(a, b value.Value) int) {
	if c.rank.IsNull() {
		return
	}
	if held.rank.cell.kind != value.KindNull {
		order := compare(c.rank, e.get(held.rank.cell)) * e.sign
		if order < 0 || order == 0 && c.order.compare(held.rank.order) > 0 {
			return
		}
	}
	e.store(held, c)
}

func (e *extreme) offerText(slot uint32, c candidate, decides bool) {
	if !e.hasTexts {
		e.hasTexts = true
		e.grow(e.slots)
	}
	held := e.texts.At(slot)
	held.decides = held.decides || decides
	e.offer(&held.leader, c, byText)
}

func (e *extreme) store(held *leader, c candidate) {
	e.setSample(&held.rank, c.rank, c.order)
	e.set(&held.payload, c.payload)
}

func (e *extreme) load(held *leader) candidate {
	return candidate{e.get(held.rank.cell), e.get(held.payload), held.rank.order}
}

// text returns a slot's leader by text, or nil if it has had no string.
func (e *extreme) text(slot uint32) *textLeader {
	if !e.hasTexts || e.texts.At(slot).rank.cell.kind == value.KindNull {
		return nil
	}
	return e.texts.At(slot)
}

func (e *extreme) add(rows []Row, in *input) {
	for _, row := range rows {
		c := candidate{rank: in.arg(len(in.args)-1, row), order: in.order(row)}
		if len(in.args) == 2 {
			c.payload = in.arg(0, row)
		}
		numeric := true
		if c.rank.Kind == value.KindString || c.rank.Kind == value.KindJSON {
			numeric = !c.rank.Number().IsNull()
			e.offerText(row.Slot, c, !numeric)
		}
		if numeric {
			e.offer(e.numbers.At(row.Slot), c, byNumber)
		}
	}
}

func (e *extreme) merge(into, from uint32) {
	e.offer(e.numbers.At(into), e.load(e.numbers.At(from)), byNumber)
	if t := e.text(from); t != nil {
		e.offerText(into, e.load(&t.leader), t.decides)
	}
}

func (e *extreme) result(slot uint32, _ *[]byte) value.Value {
	best := e.load(e.numbers.At(slot))
	if t := e.text(slot); t != nil && t.decides {
		best = e.load(&t.leader)
	}
	if best.payload.IsNull() {
		return best.rank
	}
	return best.payload
}

func (e *extreme) clear(slot uint32) {
	e.store(e.numbers.At(slot), candidate{})
	if t := e.text(slot); t != nil {
		e.store(&t.leader, candidate{})
		t.decides = false
	}
}

func (e *extreme) size(slot uint32) int {
	size := 24 + e.textSize(e.numbers.At(slot).payload)
	if t := e.text(slot); t != nil {
		size += 24 + e.textSize(t.rank.cell) + e.textSize(t.payload)
	}
	return size
}

// What follows the leader by number in a checkpoint.
const (
	noText = iota
	numericText
	decidingText
)

func (e *extreme) encode(dst []byte, slot uint32) []byte {
	dst = e.encodeLeader(dst, e.numbers.At(slot))
	switch t := e.text(slot); {
	case t == nil:
		return append(dst, noText)
	case t.decides:
		return e.encodeLeader(append(dst, decidingText), &t.leader)
	default:
		return e.encodeLeader(append(dst, numericText), &t.leader)
	}
}

func (e *extreme) encodeLeader(dst []byte, l *leader) []byte {
	return wire.AppendValue(e.encodeSample(dst, &l.rank), e.get(l.payload))
}

func (e *extreme) decode(r *wire.Reader, slot uint32) {
	e.store(e.numbers.At(slot), decodeCandidate(r))
	if text := r.Byte(); text != noText {
		e.offerText(slot, decodeCandidate(r), text == decidingText)
	}
}

func decodeCandidate(r *wire.Reader) (c candidate) {
	c.rank, c.order = decodeSample(r)
	c.payload = r.Value()
	return c
}

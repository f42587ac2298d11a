package aggregate

import (
	"cmp"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// extreme is min and min_by (sign -1), or max and max_by (sign 1). Of equal
// values the earliest wins.
//
// With no schema, "9" and "10" may be prices or product codes. So values are
// ordered as the numbers or times that they read as, and others are left out,
// unless all are strings and some read as neither: then the order is by text.
// Which holds is known only at the end, so there is a leader for each order.
type extreme struct {
	cells
	sign     int
	times    timetext.Format
	numbers  flat[numberLeader]
	texts    flat[leader] // grown only once a string has come
	hasTexts bool
	slots    uint32
}

type leader struct {
	rank    sample // what is compared
	payload cell   // the result, if that is not the rank
}

type numberLeader struct {
	leader
	seen byte
}

// What a slot has seen. The bits are stored in checkpoints.
const (
	sawString   = 1 << iota
	sawOnlyText // a string that is neither a number nor a time
	sawOther    // than a string
)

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

func byNumber(a, b value.Value) int {
	order, _ := value.Compare(a, b)
	return order
}

func byText(a, b value.Value) int { return strings.Compare(a.Text, b.Text) }

func (e *extreme) offer(held *leader, c candidate, compare func(a, b value.Value) int) {
	if c.rank.IsNull() {
		return
	}
	if held.rank.cell.kind != value.KindNull {
		order := compare(c.rank, e.get(&held.rank.cell)) * e.sign
		if order < 0 || order == 0 && c.order.compare(held.rank.order) > 0 {
			return
		}
	}
	e.store(held, c)
}

func (e *extreme) offerText(slot uint32, c candidate) {
	if !e.hasTexts {
		e.hasTexts = true
		e.grow(e.slots)
	}
	e.offer(e.texts.At(slot), c, byText)
}

func (e *extreme) store(held *leader, c candidate) {
	e.setSample(&held.rank, c.rank, c.order)
	e.set(&held.payload, c.payload)
}

func (e *extreme) load(held *leader) candidate {
	return candidate{rank: e.get(&held.rank.cell), payload: e.get(&held.payload), order: held.rank.order}
}

// text returns a slot's leader by text, or nil if it has had no string.
func (e *extreme) text(slot uint32) *leader {
	if e.numbers.At(slot).seen&sawString == 0 {
		return nil
	}
	return e.texts.At(slot)
}

func (e *extreme) add(rows []Row, in *input) {
	for _, row := range rows {
		held := e.numbers.At(row.Slot)
		c := candidate{rank: in.arg(len(in.args)-1, row), order: in.order(row)}
		if len(in.args) == 2 {
			c.payload = in.arg(0, row)
		}
		if e.times != (timetext.Format{}) {
			c = e.ordered(c)
		}
		if !c.rank.HasText() {
			held.seen |= sawOther
		} else {
			held.seen |= sawString
			e.offerText(row.Slot, c)
			if !c.rank.IsTimestamp() && !c.rank.IsNumeric() {
				held.seen |= sawOnlyText
				continue
			}
		}
		e.offer(&held.leader, c, byNumber)
	}
}

// ordered ranks a time that needs the format as that time, and keeps the value as it came for the result.
func (e *extreme) ordered(c candidate) candidate {
	if rank := c.rank.Ordered(e.times); rank.Kind != c.rank.Kind {
		c.rank, c.payload = rank, cmp.Or(c.payload, c.rank)
	}
	return c
}

func (e *extreme) merge(into, from uint32) {
	held := e.numbers.At(into)
	other := e.numbers.At(from)
	held.seen |= other.seen
	e.offer(&held.leader, e.load(&other.leader), byNumber)
	if t := e.text(from); t != nil {
		e.offerText(into, e.load(t))
	}
}

func (e *extreme) result(slot uint32, _ *[]byte) value.Value {
	held := e.numbers.At(slot)
	best := e.load(&held.leader)
	if held.seen == sawString|sawOnlyText {
		best = e.load(e.text(slot))
	}
	if best.payload.IsNull() {
		return best.rank
	}
	return best.payload
}

func (e *extreme) clear(slot uint32) {
	if t := e.text(slot); t != nil {
		e.store(t, candidate{})
	}
	e.store(&e.numbers.At(slot).leader, candidate{})
	e.numbers.At(slot).seen = 0
}

func (e *extreme) size(slot uint32) int {
	size := 24 + e.textSize(&e.numbers.At(slot).payload)
	if t := e.text(slot); t != nil {
		size += 24 + 2*e.textSize(&t.rank.cell) + e.textSize(&t.payload)
	}
	return size
}

func (e *extreme) heap(uint32) int { return e.numbers.Bytes() + e.texts.Bytes() + e.arena.Bytes() }

func (e *extreme) encode(dst []byte, slot uint32) []byte {
	held := e.numbers.At(slot)
	dst = e.encodeLeader(append(dst, held.seen), &held.leader)
	if t := e.text(slot); t != nil {
		dst = e.encodeLeader(dst, t)
	}
	return dst
}

func (e *extreme) encodeLeader(dst []byte, l *leader) []byte {
	return wire.AppendValue(e.encodeSample(dst, &l.rank), e.get(&l.payload))
}

func (e *extreme) decode(r *wire.Reader, slot uint32) {
	held := e.numbers.At(slot)
	held.seen = r.Byte()
	e.store(&held.leader, e.ordered(decodeCandidate(r)))
	if held.seen&sawString == 0 {
		return
	}
	text := decodeCandidate(r)
	e.offerText(slot, text)
	if timed := e.ordered(text); timed.rank.Kind == value.KindTime { // it was stored under another format
		held.seen |= sawOther
		e.offer(&held.leader, timed, byNumber)
	}
}

func decodeCandidate(r *wire.Reader) (c candidate) {
	c.rank, c.order = decodeSample(r)
	c.payload = r.Value()
	return c
}

package aggregate

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// tally counts the rows of each distinct value, for histogram and mode.
//
// Beyond its Cap, a slot keeps the values that come first by an order and fit, and the first that does not fit. So a
// slot that has once passed its Cap stays past it, and a value that it has dropped can come back only with a row
// that is earlier in that order.
type tally struct {
	perSlot[valueCounts]
	limit Cap
	// sort puts values in the order by which the Cap keeps them, and compare gives that order for two values.
	sort    func([]counted)
	compare func(a, b *counted) int
	// beats is nil for a histogram. For mode, it reports whether one value is a better result than another.
	beats func(a, b *counted) bool

	bytes int    // the heap memory of all slots
	key   []byte // scratch space for a distinct key
}

// valueCounts is the state of one slot.
type valueCounts struct {
	list  []counted
	index map[string]int // from a distinct key to its place in a long list
	bytes int            // the size of the list as Cap.Bytes counts it
	best  int            // for mode, the place of the result while the slot is within its Cap

	overflow *countsOverflow // nil until the slot has dropped values
	// added is what the next checkpoint needs of a long list. It is nil if that checkpoint needs the whole list.
	added *additions
}

// counted is a distinct value, as its earliest row has it.
type counted struct {
	key   string
	value value.Value
	order order
	count int64 // 0 if the slot has a sketch
}

func (c *counted) tagged() TaggedKey {
	return TaggedKey{Text: c.key, Tag: value.KeyTagOf(c.value.Kind, c.value.Bits)}
}

// countsOverflow is the part of a slot's state that only a capped slot needs.
type countsOverflow struct {
	boundary  *counted // no new value after this counts; nil until the slot is trimmed
	isTrimmed bool     // whether the list is as trim left it
	// sketch counts all the rows of a mode. The list cannot, since a value that it has dropped may come back.
	sketch countSketch
	// winner is the place of a mode's result in the trimmed list. It stands for as long as its lead is above 0.
	winner int
	lead   int64
}

func (c *valueCounts) sketch() countSketch {
	if c.overflow == nil {
		return nil
	}
	return c.overflow.sketch
}

func (c *valueCounts) heapBytes() int {
	const mapEntryBytes = 32
	return slab.SliceBytes(c.list) + c.bytes + (len(c.index)+len(c.sketch()))*mapEntryBytes
}

func (c *valueCounts) find(key string) int {
	if c.index == nil && len(c.list) > shortList {
		c.index = make(map[string]int, len(c.list))
		for i := range c.list {
			c.index[c.list[i].key] = i
		}
	}
	if c.index != nil {
		if i, ok := c.index[key]; ok {
			return i
		}
		return -1
	}
	for i := range c.list {
		if c.list[i].key == key {
			return i
		}
	}
	return -1
}

func (t *tally) add(rows []Row, in *input) {
	for _, row := range rows {
		t.addCounted(row.Slot, in.arg(row), in.order(row), 1)
	}
}

// addCounted adds some rows that have one value. at is the order of the earliest.
func (t *tally) addCounted(slot uint32, v value.Value, at order, count int64) {
	held := t.At(slot)
	t.bytes -= held.heapBytes()
	t.key = AppendDistinctKey(t.key[:0], v)
	rows := counted{key: value.Borrow(t.key), value: v, order: at, count: count}

	if held.added != nil {
		held.added.count++
		held.added.encoded = rows.encode(held.added.encoded)
		if held.added.count > len(held.list) {
			held.added = nil
		}
	}
	if sketch := held.sketch(); sketch != nil {
		sketch.add(rows.key, count)
		rows.count = 0
		held.shortenLead(rows.key, count)
	}

	t.insert(held, rows)
	t.bytes += held.heapBytes()
	if !t.limit.Allows((len(held.list)-1)*4/5, (held.bytes-held.boundaryBytes())*4/5) {
		t.trim(held) // the slack spreads the cost of sorting over many inserts
	}
}

// shortenLead notes rows that may have raised the estimates of a mode's other values, and not that of its winner.
func (c *valueCounts) shortenLead(key string, count int64) {
	if c.overflow.lead > 0 && key != c.list[c.overflow.winner].key {
		c.overflow.lead -= count
	}
}

func (c *valueCounts) boundaryBytes() int {
	if c.overflow == nil || c.overflow.boundary == nil {
		return 0
	}
	return len(c.overflow.boundary.key)
}

func (t *tally) insert(held *valueCounts, rows counted) {
	i := held.find(rows.key)
	switch {
	case i >= 0:
		held.list[i].count += rows.count
		if rows.order.before(held.list[i].order) {
			held.list[i].setEarliest(rows.value, rows.order)
			held.noteUntrimmed()
		}
	case held.overflow != nil && t.isBeyond(rows, held.overflow.boundary):
		return
	default:
		i = len(held.list)
		held.list = append(held.list, counted{key: strings.Clone(rows.key), count: rows.count})
		held.list[i].setEarliest(rows.value, rows.order)
		held.bytes += len(rows.key)
		held.noteUntrimmed()
		if held.index != nil {
			held.index[held.list[i].key] = i
		}
	}

	if t.beats != nil && i != held.best && t.beats(&held.list[i], &held.list[held.best]) {
		held.best = i
	}
}

func (t *tally) isBeyond(rows counted, boundary *counted) bool {
	return boundary != nil && t.compare(&rows, boundary) > 0
}

func (c *valueCounts) noteUntrimmed() {
	if c.overflow != nil {
		c.overflow.isTrimmed = false
		c.overflow.lead = 0
	}
}

func (c *counted) setEarliest(v value.Value, at order) {
	if v.Text == c.key {
		v.Text = c.key
	} else {
		v = v.Clone()
	}
	c.value = v
	c.order = at
}

// ensureOverflow prepares a slot that is past its Cap. For mode, it moves the counts to a sketch.
func (t *tally) ensureOverflow(held *valueCounts) {
	if held.overflow != nil {
		return
	}
	held.overflow = &countsOverflow{}
	if t.beats == nil {
		return
	}
	held.overflow.sketch = countSketch{}
	for i := range held.list {
		held.overflow.sketch.add(held.list[i].key, held.list[i].count)
		held.list[i].count = 0
	}
}

// trim sorts the list of a slot that is past its Cap, and drops the values after the first that does not fit.
func (t *tally) trim(held *valueCounts) {
	if held.overflow != nil && held.overflow.isTrimmed {
		return
	}
	t.bytes -= held.heapBytes()
	t.ensureOverflow(held)
	t.sort(held.list)

	kept := 0
	held.bytes = 0
	for kept < len(held.list) && t.limit.Allows(kept, held.bytes) {
		held.bytes += len(held.list[kept].key)
		kept++
	}
	held.list = slices.Delete(held.list, kept, len(held.list))
	held.index = nil
	held.best = 0
	held.overflow.boundary = new(held.list[kept-1])
	held.overflow.isTrimmed = true
	t.bytes += held.heapBytes()
}

func (t *tally) isCapped(slot uint32) bool {
	held := t.At(slot)
	return !t.limit.Allows(len(held.list), held.bytes)
}

func (t *tally) keepLarger(into, from uint32) {
	target := t.At(into)
	source := t.At(from)
	if len(target.list) < len(source.list) {
		*target, *source = *source, *target
		target.added = nil
	}
}

func (t *tally) merge(into, from uint32) {
	source := t.At(from)
	t.includeSketch(t.At(into), source.sketch())
	for i := range source.list {
		rows := &source.list[i]
		t.addCounted(into, rows.value, rows.order, rows.count)
	}
}

func (t *tally) includeSketch(held *valueCounts, sketch countSketch) {
	if len(sketch) == 0 {
		return
	}
	t.bytes -= held.heapBytes()
	t.ensureOverflow(held)
	held.overflow.sketch.include(sketch)
	held.overflow.lead = 0
	held.added = nil
	t.bytes += held.heapBytes()
}

func (t *tally) clear(slot uint32) {
	held := t.At(slot)
	t.bytes -= held.heapBytes()
	var reused []counted
	if cap(held.list) <= shortList {
		reused = slices.Delete(held.list, 0, len(held.list))
	}
	*held = valueCounts{list: reused}
	t.bytes += held.heapBytes()
}

func (t *tally) heapBytes(uint32) int { return t.Bytes() + t.bytes }

func (t *tally) overheadBytes(slot uint32) int { return t.At(slot).heapBytes() - t.encodedSize(slot) }

func (t *tally) encodedSize(slot uint32) int {
	const counterBytes = 4
	held := t.At(slot)
	return sampleOverhead*len(held.list) + held.bytes + counterBytes*len(held.sketch())
}

// encode writes the sketch, which is mostly empty, and then a count and the values.
func (t *tally) encode(dst []byte, slot uint32) []byte {
	held := t.At(slot)
	dst = held.sketch().encode(dst)
	dst = wire.AppendUvarint(dst, uint64(len(held.list)))
	for i := range held.list {
		dst = held.list[i].encode(dst)
	}
	return dst
}

func (c *counted) encode(dst []byte) []byte {
	dst = appendValue(dst, c.value)
	dst = c.order.encode(dst)
	return wire.AppendUvarint(dst, uint64(c.count))
}

func (t *tally) decode(r *wire.Reader, slot uint32) {
	sketch := decodeCountSketch(r)
	if len(sketch) > 0 && t.beats == nil {
		r.Fail()
		return
	}
	t.includeSketch(t.At(slot), sketch)

	for range r.Count() {
		v, at := decodeSample(r)
		count := r.Uvarint()
		if v.IsNull() || count > maxCopies || r.Err() != nil {
			r.Fail()
			return
		}
		t.addCounted(slot, v, at, int64(count))
	}
}

func (t *tally) changedSize(slot uint32) int {
	if added := t.At(slot).added; added != nil {
		return len(added.encoded)
	}
	return t.encodedSize(slot)
}

func (t *tally) prefetchChanges(uint32) {}

func (t *tally) appendChanges(dst []byte, slot uint32) (_ []byte, onlyAdditions bool) {
	added := t.At(slot).added
	if added == nil {
		dst = t.encode(dst, slot)
	} else {
		dst = countSketch(nil).encode(dst)
		dst = wire.AppendUvarint(dst, uint64(added.count))
		dst = append(dst, added.encoded...)
	}
	t.markSaved(slot)
	return dst, added != nil
}

func (t *tally) markSaved(slot uint32) {
	held := t.At(slot)
	held.added = held.added.restart(len(held.list))
}

func (t *tally) markUnsaved(slot uint32) { t.At(slot).added = nil }

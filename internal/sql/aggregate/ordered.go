package aggregate

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/collate"
)

// ordered is the accumulator of array_agg, string_agg, first and last, if they have an ORDER BY.
//
// A slot keeps its rows as they came, in their stored form, so a checkpoint copies the end of them. Now and then it
// drops the rows that can no longer count. It keeps those that come first in the order and fit the Cap, and the first
// that does not fit, which shows that the result is capped. first and last have a Cap of nothing, and so keep one row.
//
// Whether a key is ordered by text is known only at the end, so a slot keeps those rows for each order that can
// still come about.
type ordered struct {
	perSlot[orderedRows]
	sorter  rowSorter
	listing listing
	picks   bool // whether the result is the first value, and not a listing

	capacity int // the total capacity of all slots' rows, in bytes
}

// orderedRows is the state of one slot.
type orderedRows struct {
	// stored has, for each row, its value, its order, and a string of its sort keys' values.
	stored []byte
	count  int
	kinds  collate.Kinds // of every row that the slot has taken

	savedSize, savedCount int  // the part of the rows that the checkpoints have
	trimmedSize           int  // the length of stored when rows were last dropped
	isSaved               bool // whether the checkpoints have any of the slot
	capped                bool // whether the last result left values out
}

// smallRows is a size of stored rows that is not worth trimming, and is kept for reuse when its slot is cleared.
const smallRows = 256

func newOrdered(s Spec) accumulator {
	return &ordered{
		sorter:  rowSorter{keys: s.OrderBy, distinct: s.Distinct, limit: s.Cap, reversed: s.Name == "last"},
		listing: listingOf(s),
		picks:   definitions[s.Name].picks,
	}
}

func (o *ordered) add(rows []Row, in *input) {
	keys := o.sorter.keys
	keyColumns := in.args[len(in.args)-len(keys):]
	for _, row := range rows {
		held := o.At(row.Slot)
		stored := appendValue(held.stored, in.arg(row))
		stored = in.order(row).encode(stored)

		start := len(stored)
		stored = wire.BeginString(stored)
		for i, keyColumn := range keyColumns {
			key := keyColumn.At(int(row.Index))
			if keys[i].Times != (timetext.Format{}) {
				key = key.Ordered(keys[i].Times)
			}
			held.kinds.Observe(i, key)
			stored = appendValue(stored, key)
		}
		o.extend(held, wire.EndString(stored, start), 1)
	}
}

// extend gives a slot its stored rows with some more appended.
func (o *ordered) extend(held *orderedRows, stored []byte, added int) {
	o.setStored(held, stored)
	held.count += added
	if len(stored) > held.trimmedSize*3/2+smallRows { // the slack spreads the cost of sorting over many rows
		o.trim(held)
	}
}

func (o *ordered) setStored(held *orderedRows, stored []byte) {
	o.capacity += cap(stored) - cap(held.stored)
	held.stored = stored
}

// trim drops the rows of a slot that can no longer count, and leaves the others in their places.
func (o *ordered) trim(held *orderedRows) {
	if !o.sorter.distinct && o.sorter.limit.Allows(held.count, len(held.stored)) {
		return
	}
	rows := o.sorter.load(held)
	o.sorter.markNeeded(0, held.kinds.Unsettled(), 0)

	kept := orderedRows{stored: held.stored[:0], kinds: held.kinds, isSaved: held.isSaved}
	for i := range rows {
		if !rows[i].isNeeded {
			continue
		}
		kept.stored = append(kept.stored, rows[i].stored...)
		kept.count++
		if i < held.savedCount {
			kept.savedCount = kept.count
			kept.savedSize = len(kept.stored)
		}
	}
	kept.trimmedSize = len(kept.stored)
	*held = kept
	if cap(held.stored) > 4*(len(held.stored)+smallRows) {
		o.setStored(held, slices.Clone(held.stored))
	}
	o.sorter.release()
}

func (o *ordered) keepLarger(into, from uint32) {
	target := o.At(into)
	source := o.At(from)
	if target.count < source.count {
		*target, *source = *source, *target
		o.markUnsaved(into)
	}
}

func (o *ordered) merge(into, from uint32) {
	target := o.At(into)
	source := o.At(from)
	target.kinds.Include(source.kinds)
	o.extend(target, append(target.stored, source.stored...), source.count)
}

func (o *ordered) result(slot uint32, scratch *[]byte) value.Value {
	held := o.At(slot)
	held.capped = false
	if held.count == 0 {
		return o.listing.ofNothing()
	}

	defer o.sorter.release()
	o.sorter.load(held)
	o.sorter.sort(held.kinds.AsText())
	sorted, fitting := o.sorter.leading()
	if o.picks {
		return sorted[0].value
	}
	held.capped = fitting < len(sorted)
	return o.listing.of(fitting, func(i int) value.Value { return sorted[i].value }, scratch)
}

func (o *ordered) isCapped(slot uint32) bool { return o.At(slot).capped }

func (o *ordered) clear(slot uint32) {
	held := o.At(slot)
	if cap(held.stored) > 2*smallRows {
		o.setStored(held, nil)
	}
	*held = orderedRows{stored: held.stored[:0]}
}

func (o *ordered) heapBytes(uint32) int { return o.Bytes() + o.capacity }

func (o *ordered) overheadBytes(slot uint32) int {
	held := o.At(slot)
	return slab.SizeOf[orderedRows]() + cap(held.stored) - len(held.stored)
}

func (o *ordered) encodedSize(slot uint32) int { return len(o.At(slot).stored) }

// encode writes the kinds, a count and the rows.
func (o *ordered) encode(dst []byte, slot uint32) []byte { return o.At(slot).appendFrom(dst, 0, 0) }

// appendFrom writes what encode does, without the first rows, which have the given count and size.
func (r *orderedRows) appendFrom(dst []byte, count, size int) []byte {
	dst = append(dst, byte(r.kinds.Readable), byte(r.kinds.OnlyText), byte(r.kinds.NotText))
	dst = wire.AppendUvarint(dst, uint64(r.count-count))
	return append(dst, r.stored[size:]...)
}

func (o *ordered) decode(r *wire.Reader, slot uint32) {
	held := o.At(slot)
	held.kinds.Include(collate.Kinds{
		Readable: collate.KeySet(r.Byte()),
		OnlyText: collate.KeySet(r.Byte()),
		NotText:  collate.KeySet(r.Byte()),
	})
	for range r.Count() {
		row := decodeOrderedRow(r)
		if row.value.IsNull() || r.Err() != nil {
			r.Fail()
			return
		}
		o.extend(held, append(held.stored, row.stored...), 1)
	}
}

func (o *ordered) changedSize(slot uint32) int {
	held := o.At(slot)
	return len(held.stored) - held.savedSize
}

func (o *ordered) prefetchChanges(slot uint32) {
	if held := o.At(slot); held.savedSize < len(held.stored) {
		slab.Prefetch(&held.stored[held.savedSize])
	}
}

// appendChanges first drops the rows that cannot count, unless the new rows are too few to pay for that.
func (o *ordered) appendChanges(dst []byte, slot uint32) (_ []byte, onlyAdditions bool) {
	const mostRowsPerNewRow = 8
	held := o.At(slot)
	if added := held.count - held.savedCount; added > 0 && held.count <= mostRowsPerNewRow*added {
		o.trim(held)
	}

	onlyAdditions = held.isSaved
	dst = held.appendFrom(dst, held.savedCount, held.savedSize)
	o.markSaved(slot)
	return dst, onlyAdditions
}

func (o *ordered) markSaved(slot uint32) {
	held := o.At(slot)
	held.isSaved = true
	held.savedCount = held.count
	held.savedSize = len(held.stored)
}

func (o *ordered) markUnsaved(slot uint32) {
	held := o.At(slot)
	held.isSaved = false
	held.savedCount = 0
	held.savedSize = 0
}

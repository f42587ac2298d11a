package windowfn

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
)

// Erase implements operator.Processor. It withdraws nothing, since a row comes out once. It looks at every row
// that waits for the watermark.
func (o *Operator) Erase(encodedKey string, _ *operator.Output) {
	o.horizonKnown = false
	for _, slot := range o.partitionsOf(encodedKey) {
		o.erasePartition(slot)
	}

	var storedKey string
	hasWaited := false
	o.waiting.Remove(o.isOfKey(encodedKey), func(row reorder.Row) {
		if !hasWaited {
			storedKey = strings.Clone(operator.StoredKey(row))
			hasWaited = true
		}
	})
	if hasWaited {
		o.unsavedBytes += o.removals.Add(operator.KeyRemoved, storedKey)
		o.limit.cells = nil // they are counted anew when they are needed
		o.limit.byKey = nil
	}

	for slot, row := range o.eachParkedSlot {
		if o.keyOfRow(row) == encodedKey {
			o.dropParked(slot, row)
		}
	}
}

func (o *Operator) erasePartition(slot uint32) {
	p := o.partitions.At(slot)
	o.pending -= p.rows.end - p.emitted
	o.timers.Cancel(slot)
	if o.forgetsKeys() {
		o.expiries.Cancel(slot)
	}
	if o.holds != nil {
		o.holds.Release(slot)
	}
	o.remove(slot)
}

// RowMatcher chooses rows by their encoded keys, and by the values that valueAt returns for their indexes.
type RowMatcher func(encodedKey string, valueAt func(index int) value.Value) bool

// EraseRows drops the matching rows that have had no effect on other rows yet. Those are the rows that wait for the
// watermark, and the rows of a fixed window that is evaluated at its end. A Top-N keeps its candidates, since it has
// dropped the rows that would take their places. There must be no backlog. EraseRows looks at every such row.
func (o *Operator) EraseRows(matches RowMatcher) {
	o.horizonKnown = false
	var current reorder.Row
	valueAt := func(index int) value.Value { return current.Columns[index].At(current.Index) }
	isMatch := func(row reorder.Row) bool {
		current = row
		return matches(o.keyOfRow(row), valueAt)
	}

	o.eraseWaiting(isMatch)
	for slot, row := range o.eachParkedSlot {
		if isMatch(row) {
			o.dropParked(slot, row)
		}
	}
	if !o.skipsBuffer() || o.over.Top.Limit > 0 {
		return
	}
	for slot := uint32(1); slot < o.slots.End(); slot++ {
		if o.partitions.At(slot).events > 0 {
			o.eraseFromPartition(slot, matches)
		}
	}
}

// eraseWaiting drops the matching rows of the buffer. A checkpoint can only remove all of a key's waiting rows, so
// the other rows of those keys go in again.
func (o *Operator) eraseWaiting(isMatch func(reorder.Row) bool) {
	affected := map[string]bool{}
	for row := range o.waiting.Rows {
		if isMatch(row) && !affected[o.keyOfRow(row)] {
			affected[strings.Clone(o.keyOfRow(row))] = true
			o.unsavedBytes += o.removals.Add(operator.KeyRemoved, operator.StoredKey(row))
		}
	}
	if len(affected) == 0 {
		return
	}

	var others []reorder.Row
	o.waiting.Remove(func(row reorder.Row) bool { return affected[o.keyOfRow(row)] }, func(row reorder.Row) {
		if !isMatch(row) {
			others = append(others, row)
		}
	})
	for _, row := range others {
		o.waiting.PutBack(row)
	}
}

// eraseFromPartition drops the matching rows of a partition of which no row has come out.
func (o *Operator) eraseFromPartition(slot uint32, matches RowMatcher) {
	p := o.partitions.At(slot)
	encodedKey := o.encodedKey(slot)
	earliest := int64(never)
	o.chosen = o.chosen[:0]
	row := 0
	valueAt := func(index int) value.Value { return p.rows.at(row, firstValueCell+index) }
	for ; row < p.rows.end; row++ {
		if !matches(encodedKey, valueAt) {
			o.chosen = append(o.chosen, row)
			earliest = min(earliest, p.rows.time(row))
		}
	}

	switch len(o.chosen) {
	case p.rows.end:
	case 0:
		o.erasePartition(slot)
	default:
		o.pending -= p.rows.end - len(o.chosen)
		p.rows.replace(0, o.chosen, &o.scratch)
		p.savedEnd = 0
		o.unsavedBytes += p.rows.bytes(0, p.rows.end)
		o.markChanged(slot)
		o.measure(slot)
		if o.holds != nil {
			o.holds.Set(slot, earliest)
		}
	}
}

func (o *Operator) isOfKey(encodedKey string) func(reorder.Row) bool {
	return func(row reorder.Row) bool { return o.keyOfRow(row) == encodedKey }
}

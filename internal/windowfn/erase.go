package windowfn

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
)

// Erase implements operator.Processor. It withdraws nothing, since a row comes out once. It looks at every row
// that waits for the watermark.
func (o *Operator) Erase(encodedKey string, _ *operator.Output) {
	o.horizonKnown = false
	for _, slot := range o.partitionsOf(encodedKey) {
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

func (o *Operator) isOfKey(encodedKey string) func(reorder.Row) bool {
	return func(row reorder.Row) bool { return o.keyOfRow(row) == encodedKey }
}

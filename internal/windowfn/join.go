package windowfn

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/operator"
)

// A key may have had rows in several tasks, and so several partitions in one fixed window. If those keep their rows
// until the window closes, they become one. Any other partitions go on apart, since each one's results follow from
// rows that it has dropped, or from where the rules have cut: see Operator.displaced.

// joinPartitions takes the restored slots of a join, and returns those that are left. No slot may be indexed yet.
func (o *Operator) joinPartitions(slots []uint32) []uint32 {
	if o.restore.origin == operator.OwnChain || !o.skipsBuffer() {
		return slots
	}

	firstSlots := map[string]uint32{} // by the key in the index
	return slices.DeleteFunc(slots, func(slot uint32) bool {
		first := firstSlots[o.indexKey(slot)]
		if first == 0 {
			firstSlots[o.indexKey(slot)] = slot
			return false
		}
		o.moveRows(first, slot)
		return true
	})
}

// moveRows gives a partition the rows of another, and frees that.
func (o *Operator) moveRows(into, from uint32) {
	p := o.partitions.At(into)
	other := o.partitions.At(from)
	o.chosen = o.chosen[:0]
	for row := range other.rows.end {
		o.chosen = append(o.chosen, row)
	}
	p.rows.gather(&other.rows, o.chosen)
	p.events += other.events
	p.top.kinds.Include(other.top.kinds)
	o.measure(into)
	o.release(from)
}

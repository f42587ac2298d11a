package window

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

func (o *tumbling) Bytes() int { return o.Table.Bytes() + o.cells.Bytes() + o.agenda.bytes() }

func (o *tumbling) Holdings(yield func(operator.Holding)) {
	o.HoldingsOf(o.Windows(operator.Closed, o.result), yield)
}

func (o *tumbling) Show(identity string, out *operator.Output) []operator.Shown {
	return o.ShowOf(o.Windows(operator.Closed, o.result), identity, out)
}

func (o *sliding) Bytes() int {
	marks := max(firstBins*int(o.numbers.End()), (o.Counts[operator.Open]+o.Counts[operator.Closed])*3/2)
	return o.Table.Bytes() + o.all.Bytes() + o.numbers.Bytes() + o.places.Bytes() + o.agenda.bytes() + marks*slab.SizeOf[mark]()
}

// Holdings counts each bin as a window, as Size does.
func (o *sliding) Holdings(yield func(operator.Holding)) {
	for number := uint32(1); number < o.numbers.End(); number++ {
		s := o.all.At(number)
		if s.serial == 0 {
			continue
		}
		key := o.Keys.Get(s.key)
		h := operator.Holding{Identity: o.Layout.Identity(key), Bytes: slab.SizeOf[series]() + len(key), Windows: len(s.bins)}
		for _, list := range []marks{s.bins, s.ledgers} {
			for _, m := range list {
				h.Bytes += o.SlotBytes(m.slot)
			}
		}
		yield(h)
	}
}

func (o *sliding) Show(identity string, out *operator.Output) (shown []operator.Shown) {
	number := o.Index.Find(slab.Hash(identity), identity).Slot
	if number == 0 {
		return nil
	}
	s := o.all.At(number)
	o.forgetPartial(s)
	defer o.forgetPartial(s)
	for start := min(s.next, o.nextAfter(s, o.Expiry())); start != none; start = o.nextAfter(s, start+o.width) {
		o.merge(s, start, true)
		o.AppendResult(&operator.Result{Slot: mergedSlot, Key: o.Keys.Get(s.key), Start: start, End: start + o.width}, out)
		o.Sums.Clear(mergedSlot)
		shown = append(shown, operator.Shown{Closed: start < s.next})
	}
	return shown
}

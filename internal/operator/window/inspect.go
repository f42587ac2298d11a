package window

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// This file implements operator.Inspector for both operators.

func (o *tumbling) Size() operator.Size {
	return operator.Size{
		Open:   o.Count(operator.Open),
		Closed: o.Count(operator.Closed),
	}
}

func (o *tumbling) Bytes() int {
	return o.Table.Bytes() + o.timers.bytes() + o.spans.Bytes()
}

func (o *tumbling) SpareBytes() int { return o.SpareWith(o.timers.bytes()) }

func (o *tumbling) Usage(yield func(operator.KeyUsage)) {
	o.MeasureWindows(o.Windows(operator.Closed, o.result), yield)
}

func (o *tumbling) Show(encodedKey string, out *operator.Output) []operator.WindowState {
	return o.ShowWindows(o.windowsOf(encodedKey), out)
}

// Size counts each bin as an open window.
func (o *sliding) Size() operator.Size { return operator.Size{Open: o.Count(operator.Open)} }

func (o *sliding) Bytes() int {
	seriesBytes := o.series.Bytes() + o.seriesIDs.Bytes() + o.timelineCapacity*slab.SizeOf[timedSlot]()
	return o.Table.Bytes() + seriesBytes + o.owners.Bytes() + o.timers.bytes()
}

func (o *sliding) SpareBytes() int { return o.SpareWith(o.Bytes() - o.Table.Bytes()) }

// Usage counts each bin as a window, as Size does.
func (o *sliding) Usage(yield func(operator.KeyUsage)) {
	for id := uint32(1); id < o.seriesIDs.End(); id++ {
		s := o.series.At(id)
		if s.serial == 0 {
			continue
		}

		key := o.Keys.Get(s.key)
		bytes := slab.SizeOf[series]() + len(key)
		for _, bin := range s.bins {
			bytes += o.SlotBytes(bin.slot)
		}
		for _, history := range s.histories {
			bytes += o.SlotBytes(history.slot)
		}
		yield(operator.KeyUsage{
			EncodedKey: o.Layout.EncodedKey(key),
			Bytes:      bytes,
			Windows:    len(s.bins),
		})
	}
}

func (o *sliding) Show(encodedKey string, out *operator.Output) []operator.WindowState {
	id := o.seriesOf(encodedKey)
	if id == 0 {
		return nil
	}
	s := o.series.At(id)

	// The windows below start before the partial merges, and go beyond them.
	o.forgetPartials(s)
	defer o.forgetPartials(s)

	var states []operator.WindowState
	first := s.nextWindow
	if o.Parking == nil { // otherwise there is no lateness, and the expiry says nothing of this key
		first = min(first, o.nextWindowAfter(s, o.Expiry()))
	}
	for start := first; start != never; start = o.nextWindowAfter(s, o.grid.EndOf(start)) {
		o.mergeWindow(s, start, true)
		result := o.mergedResult(s, start)
		o.AppendResult(&result, out)
		o.Accumulators.Clear(mergedSlot)
		states = append(states, operator.WindowState{Closed: start < s.nextWindow})
	}
	return states
}

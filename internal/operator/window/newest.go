package window

import "github.com/sessionizer/sessionizer/internal/operator"

// ShowNewest implements operator.NewestShower. Show would merge a window for each slide that the key's bins reach.
func (o *sliding) ShowNewest(encodedKey string, out *operator.Output) bool {
	id := o.seriesOf(encodedKey)
	if id == 0 {
		return false
	}
	s := o.series.At(id)
	start := o.grid.LastStart(s.bins[len(s.bins)-1].start)
	if start < s.nextWindow {
		return false
	}

	o.mergeWindow(s, start, false)
	result := o.mergedResult(s, start)
	o.AppendResult(&result, out)
	o.Accumulators.Clear(mergedSlot)
	return true
}

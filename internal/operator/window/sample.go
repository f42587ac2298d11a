package window

import "github.com/sessionizer/sessionizer/internal/operator"

// SampleKeys implements operator.KeySampler.
func (o *tumbling) SampleKeys(seed uint32, yield func(encodedKey string) bool) {
	o.SampleWindows(seed, o.result, yield)
}

// SampleKeys implements operator.KeySampler. It also yields keys whose windows are closed and have yet to expire.
func (o *sliding) SampleKeys(seed uint32, yield func(encodedKey string) bool) {
	for id := range operator.SampledSlots(seed, o.seriesIDs.End()) {
		s := o.series.At(id)
		if s.serial != 0 && !yield(o.Layout.EncodedKey(o.Keys.Get(s.key))) {
			return
		}
	}
}

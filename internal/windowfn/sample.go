package windowfn

import "github.com/sessionizer/sessionizer/internal/operator"

// SampleKeys implements operator.KeySampler.
func (o *Operator) SampleKeys(seed uint32, yield func(encodedKey string) bool) {
	for slot := range operator.SampledSlots(seed, o.slots.End()) {
		p := o.partitions.At(slot)
		if p.events > 0 && !p.closed && !yield(o.encodedKey(slot)) {
			return
		}
	}
}

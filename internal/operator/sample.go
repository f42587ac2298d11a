package operator

import "iter"

// maxSampledSlots bounds the work of one sample.
const maxSampledSlots = 4096

// KeySampler is an Inspector that can name some keys of its open windows without visiting all of them.
type KeySampler interface {
	// SampleKeys yields encoded keys that have open windows, perhaps several times each. It visits only the
	// SampledSlots. A key is valid until the operator changes.
	SampleKeys(seed uint32, yield func(encodedKey string) bool)
}

// SampleKeys is KeySampler.SampleKeys for any operator. An operator that has no windows yields nothing.
func SampleKeys(op Inspector, seed uint32) iter.Seq[string] {
	if outer, isDelayed := op.(*delayed); isDelayed {
		op = outer.Inspector
	}
	return func(yield func(string) bool) {
		if sampler, hasWindows := op.(KeySampler); hasWindows {
			sampler.SampleKeys(seed, yield)
		}
	}
}

// SampledSlots yields a bounded run of the slots in [1, end). The seed says where the run begins.
func SampledSlots(seed, end uint32) iter.Seq[uint32] {
	return func(yield func(uint32) bool) {
		slots := uint64(max(end, 1) - 1)
		for i := range min(slots, maxSampledSlots) {
			if !yield(uint32(1 + (uint64(seed)+i)%slots)) {
				return
			}
		}
	}
}

// SampleWindows is KeySampler.SampleKeys for an operator that has a slot for each window.
func (t *Table) SampleWindows(seed uint32, windowOf func(slot uint32) Result, yield func(encodedKey string) bool) {
	for slot := range SampledSlots(seed, t.Slots) {
		if t.Phase(slot) == Open && !yield(t.Layout.EncodedKey(windowOf(slot).Key)) {
			return
		}
	}
}

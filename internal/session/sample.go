package session

// SampleKeys implements operator.KeySampler.
func (o *plain) SampleKeys(seed uint32, yield func(encodedKey string) bool) {
	o.SampleWindows(seed, o.result, yield)
}

// SampleKeys implements operator.KeySampler.
func (o *ruled) SampleKeys(seed uint32, yield func(encodedKey string) bool) {
	o.SampleWindows(seed, o.result, yield)
}

package operator

// KeyRememberer is an operator that remembers some keys for which it has no window and no row.
type KeyRememberer interface {
	// RememberedKeys yields at least the encoded keys that Usage leaves out.
	RememberedKeys(yield func(encodedKey string))
}

// EachKey yields every encoded key that Erase would find, perhaps many times. A key is valid only during the call.
func EachKey(op Inspector, yield func(encodedKey string)) {
	if wrapper, isDelayed := op.(*delayed); isDelayed {
		op = wrapper.Inspector
	}
	op.Usage(func(part KeyUsage) { yield(part.EncodedKey) })
	if rememberer, remembers := op.(KeyRememberer); remembers {
		rememberer.RememberedKeys(yield)
	}
}

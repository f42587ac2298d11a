package session

// RememberedKeys implements operator.KeyRememberer. It yields the keys of the expired sessions.
func (o *plain) RememberedKeys(yield func(encodedKey string)) {
	expired := &o.expiredSessions
	for position := expired.Head(); position < expired.Tail(); position++ {
		if key := expired.At(position).key; key != 0 {
			yield(o.Layout.EncodedKey(o.Keys.Get(key)))
		}
	}
}

// RememberedKeys implements operator.KeyRememberer.
func (o *ruled) RememberedKeys(yield func(encodedKey string)) {
	for slot := uint32(1); slot < o.keyPool.End(); slot++ {
		if o.keys.At(slot).stored != 0 {
			yield(o.encodedKey(slot))
		}
	}
}

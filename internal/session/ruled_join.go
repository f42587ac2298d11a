package session

import "github.com/sessionizer/sessionizer/internal/operator"

// joinSplitKeys unites each of some keys, which are not in the Index, with the key of the same text that is.
func (o *ruled) joinSplitKeys(splitKeys []uint32) error {
	if len(splitKeys) > 0 {
		return &operator.SplitKeyError{EncodedKey: o.encodedKey(splitKeys[0])}
	}
	return nil
}

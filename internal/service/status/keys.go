package status

import (
	"strconv"

	"github.com/cespare/xxhash/v2"
)

const (
	// maxShownKeyBytes is where lists cut a key.
	maxShownKeyBytes = 1 << 10
	// maxKeptKeyBytes bounds the keys that the Page keeps whole. A longer key has no lane, but a lookup finds it.
	maxKeptKeyBytes = 16 << 10
)

// KeyID is a hash of a whole key. It stands for the key where that would be too long, and is the same after a restart.
type KeyID uint64

// KeySet is a set of keys. It never changes.
type KeySet map[KeyID]bool

func idOf(key string) KeyID { return KeyID(xxhash.Sum64String(key)) }

// MarshalText writes hexadecimal digits, because a browser would round the number.
func (id KeyID) MarshalText() ([]byte, error) { return strconv.AppendUint(nil, uint64(id), 16), nil }

// parseKeyID reads what MarshalText writes. Any other text gives an ID that no key has.
func parseKeyID(text string) KeyID {
	id, _ := strconv.ParseUint(text, 16, 64)
	return KeyID(id)
}

// keyOf returns the key that has an ID, if that key is followed or has a recent result.
func (b *Page) keyOf(id KeyID) (key string, isKnown bool) {
	b.mu.Lock()
	defer b.mu.Unlock()

	if followed := b.followed[id]; followed != nil {
		return followed.text, true
	}
	for _, entry := range b.recent.entries {
		if entry.id == id && len(entry.key) <= maxKeptKeyBytes {
			return string(entry.key), true
		}
	}
	return "", false
}

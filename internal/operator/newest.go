package operator

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
)

// NewestShower is an Inspector that can show a key's newest open window for much less than all the key's windows.
type NewestShower interface {
	// ShowNewest appends a result for the open window of a key that starts last, and reports whether there is one.
	ShowNewest(encodedKey string, out *Output) bool
}

// ShowNewest appends a result for the open window of a key that starts last, and returns its row in out. It may append
// the key's other windows too. The operator must aggregate.
func ShowNewest(op Inspector, encodedKey string, out *Output) (row int, found bool) {
	if outer, isDelayed := op.(*delayed); isDelayed {
		op = outer.Inspector
	}
	first := out.Len()
	if shower, hasShortcut := op.(NewestShower); hasShortcut {
		return first, shower.ShowNewest(encodedKey, out)
	}

	for i, window := range slices.Backward(op.Show(encodedKey, out)) {
		if !window.Closed {
			return first + i, true
		}
	}
	return 0, false
}

// KeyPrefetcher is an Inspector that can prepare to show a key.
type KeyPrefetcher interface{ PrefetchKey(encodedKey string) }

// PrefetchKey implements KeyPrefetcher. It helps where the Index goes by the encoded key alone.
func (t *Table) PrefetchKey(encodedKey string) { t.Index.Prefetch(slab.Hash(encodedKey)) }

package table

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// keyBatch encodes the keys of a batch of events, or of a table's rows.
type keyBatch struct {
	groupkey.Batch
	parts    []*column.Column
	isIntact bool // no key is oversized or has lost bytes
	allMatch bool // whether canMatch is sure to hold for every row
}

// load is groupkey.Batch.Load.
func (k *keyBatch) load(parts []*column.Column, rows int) (loaded int) {
	loaded = k.Load(parts, rows)
	k.parts = parts
	k.isIntact = k.IsIntact()
	k.allMatch = k.isIntact
	for _, part := range parts {
		k.allMatch = k.allMatch && !part.HasNulls()
	}
	return loaded
}

// canMatch reports whether a row's key can equal another. It cannot if a part is NULL, or has lost bytes and so could
// pass for another.
func (k *keyBatch) canMatch(row int) bool { return k.allMatch || k.isWhole(row) }

func (k *keyBatch) isWhole(row int) bool {
	for _, part := range k.parts {
		if part.Kind(row) == value.KindNull {
			return false
		}
	}
	return k.isIntact || (!k.IsOversized(row) && k.Repaired(row).IsNull())
}

package operator

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
)

// Events is a batch of rows. Its slices and columns, except Rows, are indexed by row.
type Events struct {
	Rows      []uint32 // the rows to apply, ascending
	Keys      *groupkey.Batch
	Times     []int64
	Positions []int64 // in the input; they order the rows that have the same time
	Values    column.Batch
	// Watermarks holds the watermark before each row, and then the watermark after the last row.
	Watermarks []int64
	Gate       Gate // nil admits every row
	// Continues says that the last Apply had the same Values, and earlier Rows.
	Continues bool
}

// Gate can keep a row from an operator, just before the row's turn. The engine
// uses it to skip duplicates, which depends on the expiry at that moment.
type Gate interface {
	// Admits reports whether the operator may take the row. It may call Lend on the operator's clock.
	Admits(row uint32, clock *Clock) bool
	// IsErased reports whether an erasure is why Admits has kept a row from the operator.
	IsErased(row uint32, expiry int64) bool
	// Accepted follows Admits, unless the row is late or falls between windows.
	Accepted(row uint32, expiry int64)
}

// Admits asks the Gate, if there is one, whether the operator may take a row.
func (in *Events) Admits(row uint32, c *Clock) bool {
	return in.Gate == nil || in.Gate.Admits(row, c)
}

// Accepted tells the Gate, if there is one, that the operator has taken a row.
func (in *Events) Accepted(row uint32, c *Clock) {
	if in.Gate != nil {
		in.Gate.Accepted(row, c.Expiry())
	}
}

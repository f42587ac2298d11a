package session

import (
	"github.com/sessionizer/sessionizer/internal/aggregate"
	"github.com/sessionizer/sessionizer/internal/column"
	"github.com/sessionizer/sessionizer/internal/groupkey"
)

// Events is a batch of rows. Its slices and columns are indexed by row, except Rows.
type Events struct {
	Rows      []uint32 // the rows to apply, ascending
	Keys      *groupkey.Batch
	Times     []int64
	Positions []int64 // in the input; they order rows with the same time
	Values    []column.Column
	// Watermarks holds the watermark before each row, then that after the last.
	Watermarks []int64
	Gate       Gate // or nil
}

// Gate can keep a row from the operator, just before its turn.
type Gate interface {
	Admits(row uint32, expiry int64) bool
	// Accepted follows Admits, unless the row is late.
	Accepted(row uint32, expiry int64)
}

// Late is an event that was refused.
type Late struct {
	Row uint32
	// Since is the lowest watermark at which it would have been late.
	Since int64
}

// The columns of Output.Results. The key's parts are followed by the aggregates.
const (
	StartColumn = iota
	EndColumn
	ReasonColumn
	FirstKeyColumn
)

// Timing says when a pane comes, against its window's end.
type Timing string

// The timings.
const (
	EarlyPane  Timing = "early"
	OnTimePane Timing = "on_time"
	LatePane   Timing = "late"
)

// Pane is what a result is among those of its key.
type Pane struct {
	// Number counts the key's earlier sessions with the same start.
	Number uint64
	Timing Timing // empty if the window emits only once
	Index  uint64
	// Voids has the start of each emitted pane that no longer holds, in order.
	// They have the same Number.
	Voids []int64
}

// Output receives what one call of Apply yields. One Output can serve several
// operators of the same Spec in turn.
type Output struct {
	Late []Late
	// Results has a row for each pane, whether or not it passes Having.
	Results []column.Column
	// Identities has the identity of each result's key.
	Identities column.Column
	// Panes has one for each result, or none if every one would be zero.
	Panes []Pane

	// Having, unless nil, says whether the result in these columns of one row
	// will be emitted. Only an operator that may have to void it asks.
	Having func(result []column.Column) bool
	// Limit bounds the work of one call, roughly in bytes of results.
	Limit int

	weight    int
	arguments *aggregate.Arguments
	pending   []aggregate.Row // not yet added to their accumulators
	voids     []int64
	lastRow   []column.Column
	hashes    []uint32

	// For the plain operator:
	expired []result   // their slots are freed once the results are out
	guesses [16]uint32 // see lookAhead

	// For the one with rules:
	keyed  []column.Column // the values of Events, then the stored keys
	stored column.Column
	staged staged
}

// NewOutput returns an Output for operators of the Spec.
func NewOutput(spec Spec) *Output {
	return &Output{
		Results: column.New(FirstKeyColumn + spec.KeyParts + len(spec.Aggregates)), Limit: 1 << 20,
		arguments: aggregate.NewArguments(spec.Aggregates), staged: staged{values: column.New(spec.Values)},
	}
}

func (out *Output) reset() {
	out.Late, out.Panes, out.voids, out.weight = out.Late[:0], out.Panes[:0], out.voids[:0], 0
	out.Identities.Reset()
	column.ResetAll(out.Results)
}

func (out *Output) full() bool { return out.weight >= out.Limit }

// lastPasses reports whether the latest result will be emitted.
func (out *Output) lastPasses() bool {
	if out.Having == nil {
		return true
	}
	rows := out.Identities.Len()
	out.lastRow = out.lastRow[:0]
	for i := range out.Results {
		out.lastRow = append(out.lastRow, out.Results[i].Slice(rows-1, rows))
	}
	return out.Having(out.lastRow)
}

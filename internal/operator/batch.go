package operator

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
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

// Admits asks the Gate, if there is one.
func (in *Events) Admits(row uint32, c *Clock) bool {
	return in.Gate == nil || in.Gate.Admits(row, c.Expiry())
}

// Accepted tells the Gate, if there is one.
func (in *Events) Accepted(row uint32, c *Clock) {
	if in.Gate != nil {
		in.Gate.Accepted(row, c.Expiry())
	}
}

// Late is an event that was refused.
type Late struct {
	Row uint32
	// Since is the lowest watermark at which it would have been late.
	Since int64
	// Watermark is the one that it met.
	Watermark int64
}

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
	Timing Timing // empty if the window emits only once
	Index  uint64
	// Voids has the start of each emitted pane that no longer holds, in order.
	Voids []int64
}

// Output receives what one call of Apply yields. One Output can serve the
// operators of one stage in turn.
type Output struct {
	Late []Late
	// Missed has the rows that fall between windows.
	Missed []uint32
	// Results has a row for each pane, whether or not it passes Having.
	Results []column.Column
	// Panes has one for each result, or none if every one would be zero.
	Panes []Pane
	// Positions has one for each result of an operator that passes its rows on.
	Positions []int64

	// Having, unless nil, says whether the result in these columns of one row
	// will be emitted. Only an operator that may have to void it asks.
	Having func(result []column.Column) bool
	// Limit bounds the Weight of one call, which is roughly its bytes of results.
	Limit, Weight int

	// The operator's scratch space, which is here so that tasks share it:
	Arguments *aggregate.Arguments
	Pending   []aggregate.Row // not yet added to their accumulators
	Hashes    []uint32
	Expired   []Result
	Staged    Staged
	touched   []uint32 // the slots that Pending is the first to change
	keyed     []column.Column
	stored    column.Column
	voids     []int64
	lastRow   []column.Column
}

// Staged holds rows from when they leave a buffer until they are accumulated.
type Staged struct {
	Values           []column.Column
	Times, Positions []int64
}

// NewOutput returns an Output for operators of the Spec, with so many columns of results.
func NewOutput(spec Spec, columns int) *Output {
	return &Output{
		Results: column.New(columns), Limit: 1 << 20,
		Arguments: aggregate.NewArguments(spec.Aggregates), Staged: Staged{Values: column.New(spec.Values)},
	}
}

// Reset begins a call of Apply.
func (out *Output) Reset() {
	out.Late = out.Late[:0]
	out.Missed = out.Missed[:0]
	out.Panes = out.Panes[:0]
	out.Positions = out.Positions[:0]
	out.voids = out.voids[:0]
	out.Weight = 0
	column.ResetAll(out.Results)
}

// Len returns the number of results.
func (out *Output) Len() int { return out.Results[plan.IdentityColumn].Len() }

// Full reports whether the operator must stop.
func (out *Output) Full() bool { return out.Weight >= out.Limit }

// AppendWindow begins a result.
func (out *Output) AppendWindow(r *Result, identity string) {
	reason := value.Null
	if r.Reason != "" {
		reason = value.String(r.Reason)
	}
	out.Results[plan.StartColumn].Append(value.Value{Kind: value.KindTime, Bits: r.Start})
	out.Results[plan.EndColumn].Append(value.Value{Kind: value.KindTime, Bits: r.End})
	out.Results[plan.ReasonColumn].Append(reason)
	out.Results[plan.IdentityColumn].Append(value.Value{Kind: value.KindString, Bits: int64(r.Number), Text: identity})
}

// AppendPlace adds its time and position to the result of an operator that passes its rows on.
func (out *Output) AppendPlace(t, position int64) {
	out.Results[plan.TimeColumn].Append(value.Value{Kind: value.KindTime, Bits: t})
	out.Positions = append(out.Positions, position)
}

// HashKeys fills Hashes with one for each of in.Rows.
func (out *Output) HashKeys(in *Events) {
	out.Hashes = out.Hashes[:0]
	for _, row := range in.Rows {
		out.Hashes = append(out.Hashes, slab.Hash(in.Keys.Identity(int(row))))
	}
}

// Keyed returns the events' values, then their stored keys.
func (out *Output) Keyed(in *Events) []column.Column {
	out.stored.Reset()
	for row := range in.Times {
		out.stored.Append(value.String(in.Keys.Stored(row)))
	}
	out.keyed = append(append(out.keyed[:0], in.Values...), out.stored)
	return out.keyed
}

// lastPasses reports whether the latest result will be emitted.
func (out *Output) lastPasses() bool {
	if out.Having == nil {
		return true
	}
	rows := out.Len()
	out.lastRow = column.SliceAll(out.lastRow[:0], out.Results, rows-1, rows)
	return out.Having(out.lastRow)
}

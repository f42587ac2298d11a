package operator

import (
	"cmp"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Late is a row that an operator refused because it came too late.
type Late struct {
	Row uint32
	// Since is the lowest watermark at which the row would have been late.
	Since int64
	// Watermark is the watermark when the row came.
	Watermark int64
}

// Straggler is a row that an operator has passed on although it came behind the watermark, so that the next stage may
// find it late.
type Straggler struct {
	Row, Result int // its indexes in the batch and in Output.Results
}

// Timing says whether a pane comes before, at or after its window's end.
type Timing string

// The timings.
const (
	EarlyPane  Timing = "early"
	OnTimePane Timing = "on_time"
	LatePane   Timing = "late"
)

// Pane places a result among the earlier results of its window.
type Pane struct {
	Timing Timing // empty if the window emits only once
	Index  uint64 // counts the window's earlier panes
	// Voids lists, in ascending order, the windows of the emitted panes that this pane withdraws.
	Voids []WindowID
	// Erased says that the result only withdraws those panes, since its key has been erased.
	Erased bool
}

// WindowID tells a window from the other windows of its key. A result's _id follows from it.
type WindowID struct {
	Start  int64
	Number uint64 // as in Result
}

// Compare orders one key's windows.
func (id WindowID) Compare(other WindowID) int {
	return cmp.Or(cmp.Compare(id.Start, other.Start), cmp.Compare(id.Number, other.Number))
}

// NextNumber returns the number of a session with the given start that follows this one.
func (id WindowID) NextNumber(start int64) uint64 {
	if start != id.Start {
		return 0
	}
	return id.Number + 1
}

// Result identifies the window of one row of Output.Results.
type Result struct {
	Slot       uint32 // holds the window's accumulators
	Key        string // the stored key
	Start, End int64
	Number     uint64 // tells apart the key's windows that have the same start
	Reason     string // why a session has ended
}

func (r Result) reasonValue() value.Value {
	if r.Reason == "" {
		return value.Null
	}
	return value.String(r.Reason)
}

// Compare orders one key's windows.
func (r Result) Compare(other Result) int {
	return cmp.Or(
		cmp.Compare(r.Start, other.Start),
		cmp.Compare(r.End, other.End),
		cmp.Compare(r.Number, other.Number),
	)
}

// Screen finds results that cannot be among the next stage's Top-N, before they are written to columns.
type Screen interface {
	// Reset forgets the results so far.
	Reset()
	// Admits reports whether the next stage may need a window's only result. If so, the caller must append the result.
	Admits(r Result, accumulators *aggregate.Set) bool
}

// These bound the events that one key of a first stage may hold for session rules or window functions.
const (
	MaxHeldEvents = 1_000_000
	MaxHeldBytes  = 64 << 20
)

// ResultOverhead is about the bytes that a result takes besides its key and aggregates.
const ResultOverhead = 160

// DefaultLimit is the Limit of a new Output.
const DefaultLimit = 1 << 20

// Output receives what one call of Apply yields. One Output can serve the
// operators of one stage in turn.
type Output struct {
	Late []Late
	// Excess lists the rows that were refused because their key has MaxHeldEvents or MaxHeldBytes already.
	Excess []uint32
	// Hurried lists the rows that found their key at one of those limits, so that they or earlier rows stopped waiting.
	Hurried []uint32
	// Missed lists the rows that fall between windows, or that STITCH is not to pass on.
	Missed []uint32
	// Stragglers lists, in order, the results that may be behind the OutputWatermark.
	Stragglers []Straggler
	// Results has a row for each pane, whether or not the pane passes Having.
	Results column.Batch
	// Panes has an element for each result. It may be empty if all would be zero.
	Panes []Pane
	// Positions has each result's input position, if the operator passes its rows on.
	Positions []int64

	// Having, unless nil, reports whether a result will be emitted. It gets columns
	// of one row. Only an operator that may have to void the result later calls it.
	Having func(result []column.Column) bool
	// Screen, unless nil, lets an operator leave out the results that the next stage has no use for.
	Screen Screen
	// Weight measures the work of one call, roughly in bytes of results. The
	// operator stops soon after Weight reaches Limit.
	Limit, Weight int

	// The rest is the operator's scratch space, which is here so that tasks share it.

	Arguments *aggregate.Arguments
	Pending   []aggregate.Row // rows that are not yet in their accumulators
	Hashes    []uint32        // of the keys, for each of Events.Rows
	Slots     []uint32        // for any use within one step
	Expired   []Result        // windows whose results wait for the end of the batch

	newlyChanged []uint32 // the slots that Pending is the first to change since a checkpoint
	keyedValues  []column.Column
	storedKeys   column.Column
	voids        []WindowID // backs the Voids of all Panes
	lastResult   []column.Column
}

// NewOutput returns an Output for operators of the Spec, whose results have the given number of columns.
func NewOutput(spec Spec, columns int) *Output {
	return &Output{
		Results:   column.New(columns),
		Limit:     DefaultLimit,
		Arguments: aggregate.NewArguments(spec.Aggregates),
	}
}

// Reset empties the Output. An operator calls it first in Apply.
func (out *Output) Reset() {
	out.Late = out.Late[:0]
	out.Excess = out.Excess[:0]
	out.Missed = out.Missed[:0]
	out.Stragglers = out.Stragglers[:0]
	out.Hurried = out.Hurried[:0]
	out.Panes = out.Panes[:0]
	out.Positions = out.Positions[:0]
	out.voids = out.voids[:0]
	out.Weight = 0
	column.ResetAll(out.Results)
	if out.Screen != nil {
		out.Screen.Reset()
	}
}

// Len returns the number of results.
func (out *Output) Len() int { return out.Results[plan.EncodedKeyColumn].Len() }

// Full reports whether the operator must stop.
func (out *Output) Full() bool { return out.Weight >= out.Limit }

// AppendWindow begins a result with the columns of its window and its key.
func (out *Output) AppendWindow(r *Result, encodedKey string) {
	out.Results[plan.StartColumn].Append(value.Value{Kind: value.KindTime, Bits: r.Start})
	out.Results[plan.EndColumn].Append(value.Value{Kind: value.KindTime, Bits: r.End})
	out.Results[plan.ReasonColumn].Append(r.reasonValue())
	out.Results[plan.EncodedKeyColumn].Append(value.Value{
		Kind: value.KindString,
		Bits: int64(r.Number),
		Text: encodedKey,
	})
}

// AppendTimeAndPosition continues the result of an operator that passes its rows on.
func (out *Output) AppendTimeAndPosition(t, position int64) {
	out.Results[plan.TimeColumn].Append(value.Value{Kind: value.KindTime, Bits: t})
	out.Positions = append(out.Positions, position)
}

// HashKeys fills Hashes with the hash of the key of each row in in.Rows.
func (out *Output) HashKeys(in *Events) {
	out.Hashes = out.Hashes[:0]
	for _, row := range in.Rows {
		out.Hashes = append(out.Hashes, slab.Hash(in.Keys.EncodedKey(int(row))))
	}
}

// ValuesWithKeys returns the columns of in.Values, followed by a column of the
// rows' stored keys. The columns are valid until the next call.
func (out *Output) ValuesWithKeys(in *Events) []column.Column {
	out.storedKeys.Reset()
	for row := range in.Times {
		out.storedKeys.Append(value.String(in.Keys.Stored(row)))
	}
	out.keyedValues = append(out.keyedValues[:0], in.Values...)
	out.keyedValues = append(out.keyedValues, out.storedKeys)
	return out.keyedValues
}

// LastResultPasses reports whether the latest result passes Having.
func (out *Output) LastResultPasses() bool {
	if out.Having == nil {
		return true
	}
	rows := out.Len()
	out.lastResult = column.SliceAll(out.lastResult[:0], out.Results, rows-1, rows)
	return out.Having(out.lastResult)
}

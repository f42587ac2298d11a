package operator

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// pass is the operator of a query that only filters and projects. It keeps
// nothing but the time, and no event is late for it.
type pass struct{ Clock }

// NewPass returns an operator that yields each row at once.
func NewPass(spec Spec) Operator { return &pass{Clock: NewClock(spec.Lateness)} }

// The methods of TimeTracker that the Clock lacks. No stage can follow this one.

func (o *pass) Due() int64             { return NotDue }
func (o *pass) Horizon() Horizon       { return HorizonAt(o.Watermark()) }
func (o *pass) OutputWatermark() int64 { return NoWatermark }

// The methods of Processor.

func (o *pass) Backlog() bool         { return false }
func (o *pass) BeginEarly()           {}
func (o *pass) Erase(string, *Output) {}

func (o *pass) Apply(in *Events, out *Output) int {
	out.Reset()
	for _, row := range in.Rows {
		o.Raise(in.Watermarks[row])
		if !in.Admits(row, &o.Clock) {
			continue
		}
		in.Accepted(row, &o.Clock)

		out.Results[plan.EncodedKeyColumn].Append(value.Null)
		out.AppendTimeAndPosition(in.Times[row], in.Positions[row])
		column.AppendRow(out.Results[plan.FirstValueColumn:], in.Values, int(row))
	}
	o.Raise(in.Watermarks[len(in.Times)])
	return len(in.Times)
}

// The methods of Checkpointer and Restorer. Every section has the whole state.

func (o *pass) ChangedBytes() int  { return 0 }
func (o *pass) BeginBase()         {}
func (o *pass) SweepBase(int) bool { return true }

func (o *pass) AppendChanges(dst []byte) []byte {
	return wire.AppendSection(dst, wire.PassedRows, o.AppendTime)
}

func (o *pass) ReadSection(section Stored) error {
	if section.Kind != wire.PassedRows {
		return WrongKind(section.Kind)
	}
	return o.readJoining(section, func() error {
		r := wire.NewReader(section.Content)
		o.ReadTime(r)
		return r.End()
	})
}

func (o *pass) FinishRestore() error { return nil }

// The methods of Inspector.

func (o *pass) Size() Size                         { return Size{} }
func (o *pass) Bytes() int                         { return 0 }
func (o *pass) SpareBytes() int                    { return 0 }
func (o *pass) Waiting(string) int                 { return 0 }
func (o *pass) Usage(func(KeyUsage))               {}
func (o *pass) Show(string, *Output) []WindowState { return nil }

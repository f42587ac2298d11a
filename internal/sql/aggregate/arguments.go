package aggregate

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Arguments holds the columns that a query's aggregates take from the current batch. It keeps no state between
// batches, so it can serve any number of Sets in turn.
type Arguments struct {
	calls    []callArguments // by aggregate
	selected []Row           // the buffer of selectRows
}

// callArguments holds the arguments and the FILTER of one aggregate.
type callArguments struct {
	operands []operand
	required int      // counts the leading operands that must not be NULL; the others are sort keys
	filter   *operand // nil without FILTER

	// These describe the current batch.
	in           input            // the operands' values
	withNulls    []*column.Column // those of the required in.args that have a NULL
	passing      *column.Column   // the filter's values, or nil
	passesByBits bool             // whether each of the filter's values is a boolean or NULL
}

// operand is an input column or a constant.
type operand struct {
	*expr.Expr
	repeated column.Column // a constant's value for each row
}

func (o *operand) column(inputs []column.Column, rows int) *column.Column {
	constant, isConstant := o.Value()
	if !isConstant {
		return &inputs[o.Input]
	}

	o.repeated.Reset()
	o.repeated.AppendRepeated(constant, rows)
	return &o.repeated
}

// NewArguments returns the Arguments of some aggregates. Each argument and filter must be an input or a constant.
func NewArguments(specs []Spec) *Arguments {
	a := &Arguments{calls: make([]callArguments, len(specs))}
	for i, spec := range specs {
		call := &a.calls[i]
		call.required = spec.operands()
		for _, arg := range spec.Args {
			call.operands = append(call.operands, operand{Expr: arg})
		}
		if spec.Filter != nil {
			call.filter = &operand{Expr: spec.Filter}
		}
	}
	return a
}

// Load makes a batch the current one. times and positions have an entry for each row. Aggregates that depend on
// order rank the rows by time, and then by position.
func (a *Arguments) Load(inputs []column.Column, times, positions []int64) {
	rows := len(times)
	for i := range a.calls {
		call := &a.calls[i]
		call.in = input{args: call.in.args[:0], times: times, positions: positions}
		call.withNulls = call.withNulls[:0]
		for j := range call.operands {
			arg := call.operands[j].column(inputs, rows)
			call.in.args = append(call.in.args, arg)
			if j < call.required && arg.HasNulls() {
				call.withNulls = append(call.withNulls, arg)
			}
		}
		if call.filter != nil {
			call.passing = call.filter.column(inputs, rows)
			call.passesByBits = call.passing.HasOnly(value.KindBool)
		}
	}
}

// Size estimates by how many bytes the current batch's text can grow a checkpoint.
func (a *Arguments) Size() int {
	size := 0
	for i := range a.calls {
		for _, arg := range a.calls[i].in.args {
			size += arg.TextSize()
		}
	}
	return size
}

// selectRows returns the rows that pass an aggregate's FILTER and have no NULL argument. The result is valid until
// the next call.
func (a *Arguments) selectRows(call *callArguments, rows []Row) []Row {
	switch {
	case call.passesByBits:
		rows = selectNonzero(a.buffer(len(rows)), rows, call.passing.AllBits())
	case call.passing != nil:
		kept := a.buffer(len(rows))[:0]
		for _, row := range rows {
			if call.passing.At(int(row.Index)).IsTrue() {
				kept = append(kept, row)
			}
		}
		rows = kept
	}

	for _, arg := range call.withNulls {
		rows = selectNonzero(a.buffer(len(rows)), rows, arg.AllKinds())
	}
	return rows
}

// buffer returns the buffer of selectRows, with a length. A buffer that is long enough keeps its rows.
func (a *Arguments) buffer(rows int) []Row {
	a.selected = slices.Grow(a.selected[:0], rows)
	return a.selected[:rows]
}

// selectNonzero copies to dst the rows whose element is neither false nor NULL, and returns those. dst is as long as
// rows, and may be the same slice. The loop has no branch that depends on the data.
func selectNonzero[T int64 | value.Kind](dst, rows []Row, byRow []T) []Row {
	kept := 0
	for _, row := range rows {
		dst[kept] = row
		if byRow[row.Index] != 0 {
			kept++
		}
	}
	return dst[:kept]
}

package aggregate

import (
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
	filter   *operand // nil without FILTER

	in      input          // the operands' values in the current batch
	passing *column.Column // the filter's values in the current batch, or nil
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
	for range rows {
		o.repeated.Append(constant)
	}
	return &o.repeated
}

// NewArguments returns the Arguments of some aggregates. Each argument and filter must be an input or a constant.
func NewArguments(specs []Spec) *Arguments {
	a := &Arguments{calls: make([]callArguments, len(specs))}
	for i, spec := range specs {
		call := &a.calls[i]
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
		for j := range call.operands {
			call.in.args = append(call.in.args, call.operands[j].column(inputs, rows))
		}
		if call.filter != nil {
			call.passing = call.filter.column(inputs, rows)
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
	if call.passing != nil {
		kept := a.selected[:0]
		for _, row := range rows {
			if call.passing.At(int(row.Index)).IsTrue() {
				kept = append(kept, row)
			}
		}
		rows = kept
		a.selected = kept
	}

	for _, arg := range call.in.args {
		kept := a.selected[:0] // rows may be this same buffer, which is then filtered in place
		for _, row := range rows {
			if arg.Kind(int(row.Index)) != value.KindNull {
				kept = append(kept, row)
			}
		}
		rows = kept
		a.selected = kept
	}
	return rows
}

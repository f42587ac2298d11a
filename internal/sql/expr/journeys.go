package expr

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Steps is the operator that packs a funnel's conditions into one integer, so that a shuffle carries one small column
// for them all. Bit i is set if condition i is true.
const Steps = "STEPS"

// MaxSteps is the most conditions that Steps takes.
const MaxSteps = 32

func packSteps(args []value.Value) value.Value {
	var steps int64
	for i, condition := range args {
		if condition.IsTrue() {
			steps |= 1 << i
		}
	}
	return value.Int(steps)
}

// packStepColumns is packSteps for columns of booleans.
func packStepColumns(args []*column.Column, rows int, out *column.Column) bool {
	for _, condition := range args {
		if !condition.HasOnly(value.KindBool) {
			return false
		}
	}

	results := out.Extend(value.KindInt, rows)
	for i, condition := range args {
		for row, isTrue := range condition.AllBits()[:rows] {
			results[row] |= isTrue << i
		}
	}
	return true
}

// collapseRepeats drops each element of an array that IS NOT DISTINCT FROM the element before it.
func collapseRepeats(scratch *[]byte, args []value.Value) value.Value {
	if !format.IsArray(args[0]) {
		return value.Null
	}

	text := append(*scratch, '[')
	var previous value.Value
	for _, written := range format.Parts(args[0].Text) {
		element := format.ValueOf(written)
		switch {
		case len(text) == len("["):
			text = append(text, written...)
		case comparer{}.distinct(previous, element).IsTrue():
			text = append(text, ',')
			text = append(text, written...)
		}
		previous = element
	}
	*scratch = append(text, ']')
	return value.JSON(value.Borrow(*scratch))
}

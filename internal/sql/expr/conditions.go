package expr

import (
	"cmp"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// This file computes the usual conditions a column at a time, where the values need no coercion. Such a condition has
// no losses of its own. Its loops avoid branches on the values, which are hard to predict.

// columnKernel appends a call's results for the first rows to an empty column, given the arguments that are not
// constants. If the arguments' kinds do not suit it, it appends nothing and reports false.
type columnKernel func(args []*column.Column, rows int, out *column.Column) bool

// maxScannedConstants is the longest list of IN that a columnKernel scans once for each item.
const maxScannedConstants = 8

// orderOutcomes has, for each comparison, its result for a value below, equal to and above a constant.
var orderOutcomes = map[string][3]int64{
	"=":  {0, 1, 0},
	"IN": {0, 1, 0},
	"<>": {1, 0, 1},
	"<":  {1, 0, 0},
	"<=": {1, 1, 0},
	">":  {0, 0, 1},
	">=": {0, 1, 1},
}

// newColumnKernel returns the columnKernel of a call, or nil if it has none.
func newColumnKernel(e *Expr) columnKernel {
	if kernel := newPersonKernel(e); kernel != nil {
		return kernel
	}
	args := e.call.args
	if e.call.newBatch != nil || len(args) == 0 || args[0].isConstant() {
		return nil
	}
	if outcomes, compares := orderOutcomes[e.text]; compares {
		constants, ok := constantValues(args[1:])
		if !ok || len(constants) > maxScannedConstants {
			return nil
		}
		return newComparisonKernel(outcomes, constants, e.call.site.sharedFormat())
	}

	switch {
	case slices.ContainsFunc(args, (*Expr).isConstant):
		return nil
	case e.text == "AND":
		return connectColumns(0)
	case e.text == "OR":
		return connectColumns(1)
	case e.text == "NOT":
		return negateColumn
	case e.text == "IS NULL":
		return findNulls
	case e.text == Steps:
		return packStepColumns
	}
	return nil
}

// newComparisonKernel returns a kernel that is true where the outcomes say so for any of the constants, or nil.
func newComparisonKernel(outcomes [3]int64, constants []value.Value, times timetext.Format) columnKernel {
	needsCoercion := func(v value.Value) bool { return v.Kind != value.KindInt || times.IsPattern() }
	if !slices.ContainsFunc(constants, needsCoercion) {
		return comparisonKernel(value.KindInt, func(arg *column.Column, results []int64) {
			for _, constant := range constants {
				compareIntegers(arg, constant.Bits, outcomes, results)
			}
		})
	}

	isNotMereText := func(v value.Value) bool {
		_, readsAsTime := v.TimestampIn(times)
		return v.Kind != value.KindString || v.IsTimestamp() || readsAsTime && times != timetext.Format{}
	}
	ignoresOrder := outcomes[0] == outcomes[2]
	if !ignoresOrder || slices.ContainsFunc(constants, isNotMereText) {
		return nil
	}
	return comparisonKernel(value.KindString, func(arg *column.Column, results []int64) {
		for _, constant := range constants {
			compareTexts(arg, constant.Text, outcomes[0], results)
		}
	})
}

// comparisonKernel returns a kernel for an argument of one kind. NULL gives NULL.
func comparisonKernel(kind value.Kind, compare func(arg *column.Column, results []int64)) columnKernel {
	return func(args []*column.Column, rows int, out *column.Column) bool {
		if !args[0].HasOnly(kind) {
			return false
		}
		compare(args[0], out.Extend(value.KindBool, rows))
		copyNulls(args[0], out)
		return true
	}
}

func copyNulls(from, out *column.Column) {
	if !from.HasNulls() {
		return
	}
	for row := range out.Len() {
		if from.Kind(row) == value.KindNull {
			out.Set(row, value.KindNull, 0)
		}
	}
}

func compareIntegers(arg *column.Column, constant int64, outcomes [3]int64, results []int64) {
	for row, n := range arg.AllBits()[:len(results)] {
		results[row] |= outcomes[1+cmp.Compare(n, constant)]
	}
}

// compareTexts first lists the rows whose text has the constant's length, and then compares only those.
func compareTexts(arg *column.Column, constant string, ifUnequal int64, results []int64) {
	offsets, text := arg.AllText()
	var listed [256]int32
	for from := 0; from < len(results); from += len(listed) {
		count := 0
		for row := from; row < min(from+len(listed), len(results)); row++ {
			hasLength := value.Bool(int(offsets[row+1]-offsets[row]) == len(constant)).Bits
			results[row] |= ifUnequal &^ hasLength
			listed[count] = int32(row)
			count += int(hasLength)
		}
		for _, row := range listed[:count] {
			isEqual := value.Bool(value.Borrow(text[offsets[row]:offsets[row+1]]) == constant).Bits
			results[row] |= ifUnequal ^ isEqual
		}
	}
}

// connectColumns is connective for booleans. decisive is the Bits of the operand that settles the result.
func connectColumns(decisive int64) columnKernel {
	return func(args []*column.Column, rows int, out *column.Column) bool {
		a := args[0]
		b := args[1]
		if !a.HasOnly(value.KindBool) || !b.HasOnly(value.KindBool) {
			return false
		}

		results := out.Extend(value.KindBool, rows)
		for row := range results {
			// A boolean's kind is 1 and NULL's is 0, so the kind masks a NULL out.
			knowsA := int64(a.Kind(row))
			knowsB := int64(b.Kind(row))
			isSettled := knowsA&^(a.Bits(row)^decisive) | knowsB&^(b.Bits(row)^decisive)
			isKnown := isSettled | knowsA&knowsB
			out.Set(row, value.Kind(isKnown), isKnown&(isSettled^decisive^1))
		}
		return true
	}
}

var negateColumn = comparisonKernel(value.KindBool, func(arg *column.Column, results []int64) {
	for row := range results {
		results[row] = arg.Bits(row) ^ 1
	}
})

func findNulls(args []*column.Column, rows int, out *column.Column) bool {
	results := out.Extend(value.KindBool, rows)
	for row := range results {
		results[row] = value.Bool(args[0].Kind(row) == value.KindNull).Bits
	}
	return true
}

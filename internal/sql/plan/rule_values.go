package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// OptionalValues returns the indexes of a stage's Values that a row from before an accepted change may lack. Those
// are what only aggregates or session rules read, whether the rules are the stage's own or a later stage's, and what
// STITCH carries only for the output.
func (p *Plan) OptionalValues(number int) []int {
	stage := &p.Stages[number]
	required := p.requiredValues(number)

	var optional []int
	for i := range stage.Values {
		if !slices.Contains(required, i) {
			optional = append(optional, i)
		}
	}
	return optional
}

// requiredValues returns the indexes of a stage's Values that are not optional. Some may repeat.
func (p *Plan) requiredValues(number int) []int {
	switch stage := &p.Stages[number]; stage.Kind {
	case Aggregating:
		return stage.fixedWindowValues()
	case Stitching:
		// Whatever the next stage can do without is optional, and so is what goes straight to the output. A new
		// aggregate or a new column then keeps the devices' memory.
		var readers []*expr.Expr
		if len(p.Stages) > 1 {
			readers = p.readersOf(number, p.requiredValues)
		}
		return append(stage.valuesReadBy(readers), UserValue, ResetValue, KeepValue)
	}
	return p.valuesBesidesRules(number)
}

// valuesBesidesRules returns the indexes of a stage's Values that more than session rules depend on. Some may repeat.
func (p *Plan) valuesBesidesRules(number int) []int {
	stage := &p.Stages[number]
	indexes := append(stage.fixedWindowValues(), inputsOf(stage.operands())...)
	if stage.Kind == Aggregating {
		return indexes
	}
	return append(indexes, stage.valuesReadBy(p.readersOf(number, p.valuesBesidesRules))...)
}

// valuesReadBy returns the indexes of the Values that Having and some other readers take from the stage's results.
func (s *Stage) valuesReadBy(readers []*expr.Expr) (indexes []int) {
	for _, column := range inputsOf(append(readers, s.Having)) {
		if index := column - FirstValueColumn; 0 <= index && index < len(s.Values) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// readersOf returns what reads a stage's results, with only the chosen among the next stage's Values. Some may be nil.
func (p *Plan) readersOf(number int, chosenValues func(number int) []int) []*expr.Expr {
	if number == len(p.Stages)-1 {
		output := &p.Output
		return slices.Concat(output.Columns, []*expr.Expr{output.Start, output.End, output.ID, output.Key})
	}

	next := &p.Stages[number+1]
	readers := slices.Concat(next.Keys, next.EventID, []*expr.Expr{next.Time})
	for _, index := range slices.Compact(slices.Sorted(slices.Values(chosenValues(number + 1)))) {
		readers = append(readers, next.Values[index])
	}
	return readers
}

func (s *Stage) fixedWindowValues() []int {
	return inputsOf([]*expr.Expr{s.Fixed.At, s.Fixed.Start, s.Fixed.End})
}

// operands returns what the stage's aggregates and window functions read. Some may be nil.
func (s *Stage) operands() (operands []*expr.Expr) {
	for _, spec := range s.Aggregates {
		operands = append(operands, spec.Filter)
		operands = append(operands, spec.Args...)
	}
	for _, order := range s.Over.Orders {
		for _, key := range order.Keys {
			operands = append(operands, key.Value)
		}
		for _, call := range order.Calls {
			operands = append(operands, call.Frame.Start.Edge, call.Frame.End.Edge)
			operands = append(operands, call.Args...)
		}
	}
	return operands
}

// inputsOf returns the inputs that some expressions read. It skips nil expressions.
func inputsOf(exprs []*expr.Expr) (inputs []int) {
	for _, e := range exprs {
		if e == nil {
			continue
		}
		for _, leaf := range leaves(e) {
			if !isConstant(leaf) {
				inputs = append(inputs, leaf.Input)
			}
		}
	}
	return inputs
}

package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// OptionalValues returns the indexes of a stage's Values that a row from before an accepted change may lack. Those
// are what only aggregates or session rules read, whether the rules are the stage's own or a later stage's.
func (p *Plan) OptionalValues(number int) []int {
	stage := &p.Stages[number]
	required := stage.fixedWindowValues()
	if stage.Kind != Aggregating {
		required = p.valuesBesidesRules(number)
	}

	var optional []int
	for i := range stage.Values {
		if !slices.Contains(required, i) {
			optional = append(optional, i)
		}
	}
	return optional
}

// valuesBesidesRules returns the indexes of a stage's Values that more than session rules depend on. Some may repeat.
func (p *Plan) valuesBesidesRules(number int) []int {
	stage := &p.Stages[number]
	indexes := append(stage.fixedWindowValues(), inputsOf(stage.operands())...)
	if stage.Kind == Aggregating {
		return indexes
	}

	for _, column := range inputsOf(append(p.readersBesidesRules(number), stage.Having)) {
		if index := column - FirstValueColumn; 0 <= index && index < len(stage.Values) {
			indexes = append(indexes, index)
		}
	}
	return indexes
}

// readersBesidesRules returns what reads a stage's results for more than session rules. Some may be nil.
func (p *Plan) readersBesidesRules(number int) []*expr.Expr {
	if number == len(p.Stages)-1 {
		output := &p.Output
		return slices.Concat(output.Columns, []*expr.Expr{output.Start, output.End, output.ID, output.Key})
	}

	next := &p.Stages[number+1]
	readers := slices.Concat(next.Keys, next.EventID, []*expr.Expr{next.Time})
	for _, index := range slices.Compact(slices.Sorted(slices.Values(p.valuesBesidesRules(number + 1)))) {
		readers = append(readers, next.Values[index])
	}
	return readers
}

func (s *Stage) fixedWindowValues() []int { return inputsOf([]*expr.Expr{s.Fixed.Start, s.Fixed.End}) }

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

package expr

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Loss is a row for which a function gave NULL, because it could not use a value.
type Loss struct {
	Row int
	Of  *Expr // the whole expression that was evaluated
	record.Warning
}

// explainer is asked why a call has given NULL. It returns the Concern and the argument at fault. It returns no
// Concern if NULL is the right answer, as it is for a zero divisor.
type explainer func(s *site, args []value.Value) (record.Concern, value.Value)

// noLoss is the explainer of a function whose NULL results need no warning.
var noLoss explainer

// always explains a function that gives NULL for only one reason, and blames the first argument.
func always(concern record.Concern) explainer {
	return func(_ *site, args []value.Value) (record.Concern, value.Value) { return concern, args[0] }
}

// numbersFrom explains a function whose arguments are numbers, from the index first on.
func numbersFrom(first int) explainer {
	return func(_ *site, args []value.Value) (record.Concern, value.Value) {
		for _, v := range args[first:] {
			if !v.IsNumeric() {
				return record.NotANumber, v
			}
		}
		return "", value.Null
	}
}

// explainRange explains a function of numbers whose only other reason for NULL is a result that is out of range.
func explainRange(s *site, args []value.Value) (record.Concern, value.Value) {
	if concern, v := numbersFrom(0)(s, args); concern != "" {
		return concern, v
	}
	return record.OutOfRange, args[0]
}

func explainPadding(_ *site, args []value.Value) (record.Concern, value.Value) {
	if !args[1].IsNumeric() {
		return record.NotANumber, args[1]
	}
	return record.TooLong, args[1]
}

func explainJoining(_ *site, args []value.Value) (record.Concern, value.Value) {
	if args[0].IsNull() {
		return "", value.Null
	}
	return record.TooLong, args[1]
}

// explainOrder blames the first argument that is neither a number nor a time, or else the first that is not a time.
func explainOrder(s *site, args []value.Value) (record.Concern, value.Value) {
	f := s.sharedFormat()
	isTime := func(v value.Value) bool { return v.Ordered(f).IsTimestamp() }
	isNotTime := func(v value.Value) bool { return !v.IsNull() && !isTime(v) }
	isNeither := func(v value.Value) bool { return isNotTime(v) && !v.IsNumeric() }

	concern := record.NotANumber
	if slices.ContainsFunc(args, isTime) {
		concern = record.NotATime
	}
	if i := slices.IndexFunc(args, isNeither); i >= 0 {
		return concern, args[i]
	}
	if i := slices.IndexFunc(args, isNotTime); i >= 0 {
		return concern, args[i]
	}
	return "", value.Null
}

func explainSum(s *site, args []value.Value) (record.Concern, value.Value) {
	concern, v := explainOrder(s, args)
	switch {
	case concern == "" || v.IsNumeric():
		return record.OutOfRange, args[1]
	case args[0].Kind == value.KindInterval || args[1].Kind == value.KindInterval:
		return record.NotATime, v
	}
	return concern, v
}

// timesAt explains a function that takes times at some indexes, and perhaps a zone last.
func timesAt(indexes ...int) explainer {
	return func(s *site, args []value.Value) (record.Concern, value.Value) {
		for _, i := range indexes {
			if _, ok := args[i].TimestampIn(s.format(i)); !ok {
				return record.NotATime, args[i]
			}
		}
		if zone, ok := unknownZone(s, args); ok {
			return record.UnknownZone, zone
		}
		return record.OutOfRange, args[indexes[0]]
	}
}

func explainParsing(s *site, args []value.Value) (record.Concern, value.Value) {
	if zone, ok := unknownZone(s, args); ok {
		return record.UnknownZone, zone
	}
	return record.NotATime, args[0]
}

// unknownZone returns a call's last argument, and whether that argument comes from the row and names no zone.
func unknownZone(s *site, args []value.Value) (value.Value, bool) {
	last := len(args) - 1
	if last == 0 || s.args[last].isConstant() {
		return value.Null, false
	}
	_, err := timetext.LoadZone(args[last].String())
	return args[last], err != nil
}

// loss explains a result of NULL. It returns no Concern if the NULL is not a Loss.
func (c *call) loss(args []value.Value) (record.Concern, value.Value) {
	if c.explain == nil {
		return "", value.Null
	}
	if !c.takesNulls && slices.ContainsFunc(args, value.Value.IsNull) {
		return "", value.Null
	}
	return c.explain(c.site, args)
}

// WithoutLoss returns a copy of a call that reports no Loss of its own, as TRY_CAST needs. Its arguments still may.
func (e *Expr) WithoutLoss() *Expr {
	quiet := *e
	quiet.Lost = ""
	if e.call != nil {
		c := *e.call
		c.explain = nil
		quiet.call = &c
	}
	return &quiet
}

// isCondition reports whether the argument at an index of a call is taken as true or false.
func isCondition(function string, index, args int) bool {
	if function == "CASE" || function == "if" {
		return !isCaseResult(index, args)
	}
	isLogic := function == "AND" || function == "OR" || function == "IS TRUE" || function == "IS FALSE"
	return isLogic || function == Steps
}

// affectsResult reports whether a Loss in the argument at an index bears on a call's result. It does not in a branch
// that is not taken, nor where the query itself tests for the NULL or tries another reading of a time.
func affectsResult(function string, concern record.Concern, index int, args []value.Value, result value.Value) bool {
	switch function {
	case "IS NULL":
		return false
	case "AND", "OR":
		return result.IsNull()
	case "coalesce":
		isReached := coalesce(args[:index]).IsNull()
		isRecovered := concern == record.NotATime && !result.IsNull()
		return isReached && !isRecovered
	case "CASE", "if":
		return caseReaches(index, args)
	}
	return true
}

// caseReaches reports whether CASE needs the argument at an index.
func caseReaches(index int, args []value.Value) bool {
	for condition := 0; condition+1 < len(args) && condition < index; condition += 2 {
		holds := args[condition].IsTrue()
		if index == condition+1 {
			return holds
		}
		if holds {
			return false
		}
	}
	return true
}

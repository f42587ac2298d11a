package expr

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Loss is a row for which a function gave NULL, since it could not use a value.
type Loss struct {
	Row int
	Of  *Expr // the whole expression that was evaluated
	record.Warning
}

// Subject returns the start of the expression's spelling, for a warning.
func (e *Expr) Subject() string { return fmt.Sprintf("%.200s", e) }

// explainer is asked when a call has given NULL. It returns the Concern and the argument at
// fault, or no Concern where NULL is the answer, as for a zero divisor.
type explainer func(s *site, args []value.Value) (record.Concern, value.Value)

var explainers = func() map[string]explainer {
	all := map[string]explainer{
		"+": explainSum, "-": explainSum, "BOOLEAN": always(record.NotABoolean), "NOT": always(record.NotABoolean),
		"lpad": explainPadding, "rpad": explainPadding, "least": explainOrder, "greatest": explainOrder,
		"BIGINT": explainCast, "DECIMAL": explainCast, "DOUBLE": explainCast, "*": explainCast,
		"date_trunc": explainTime(1), "date_part": explainTime(1), "date_diff": explainTime(1, 2),
		"strptime": explainParsing, "to_timestamp": explainParsing, "concat_ws": explainJoining,
	}
	for names, e := range map[string]explainer{
		"<,<=,>,>=": explainOrder,
		"/,%,NEGATE,mod,abs,sign,round,trunc,floor,ceil,power,atan2,log,log10,ln,log2,exp,sqrt,sin,cos,tan,asin,acos,atan,radians,degrees,chr": numbersFrom(0),
		"substring,left,right": numbersFrom(1),
		"split_part":           numbersFrom(2),
		"||,concat,replace,regexp_replace,url_encode,lower,upper":                                                                          always(record.TooLong),
		"TIMESTAMP,DATE,strftime,year,quarter,month,week,day,dayofweek,dayofyear,hour,minute,second,epoch,epoch_ms,epoch_us," + AtTimeZone: explainTime(0),
	} {
		for name := range strings.SplitSeq(names, ",") {
			all[name] = e
		}
	}
	return all
}()

func always(concern record.Concern) explainer {
	return func(_ *site, args []value.Value) (record.Concern, value.Value) { return concern, args[0] }
}

// numbersFrom serves a function whose arguments are numbers, from one on.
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

func explainCast(s *site, args []value.Value) (record.Concern, value.Value) {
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

// explainOrder blames the first argument that is neither a number nor a time, or else the first that is no time.
func explainOrder(s *site, args []value.Value) (record.Concern, value.Value) {
	f := s.sharedFormat()
	isTime := func(v value.Value) bool { return v.Ordered(f).IsTimestamp() }
	concern := record.NotANumber
	if slices.ContainsFunc(args, isTime) {
		concern = record.NotATime
	}
	if i := slices.IndexFunc(args, func(v value.Value) bool { return !v.IsNull() && !v.IsNumeric() && !isTime(v) }); i >= 0 {
		return concern, args[i]
	}
	if i := slices.IndexFunc(args, func(v value.Value) bool { return !v.IsNull() && !isTime(v) }); i >= 0 {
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

// explainTime serves a function that has times at some places, and perhaps a zone last.
func explainTime(places ...int) explainer {
	return func(s *site, args []value.Value) (record.Concern, value.Value) {
		for _, i := range places {
			if _, ok := args[i].TimestampIn(s.format(i)); !ok {
				return record.NotATime, args[i]
			}
		}
		return explainZone(s, args, record.OutOfRange, args[places[0]])
	}
}

func explainParsing(s *site, args []value.Value) (record.Concern, value.Value) {
	return explainZone(s, args, record.NotATime, args[0])
}

// explainZone blames the last argument if it comes from the row and names no zone, and otherwise what it is given.
func explainZone(s *site, args []value.Value, otherwise record.Concern, blamed value.Value) (record.Concern, value.Value) {
	last := len(args) - 1
	if _, isConstant := s.args[last].Value(); last > 0 && !isConstant {
		if _, err := timetext.LoadZone(args[last].String()); err != nil {
			return record.UnknownZone, args[last]
		}
	}
	return otherwise, blamed
}

// loss explains a result of NULL, or returns no Concern.
func (c *call) loss(args []value.Value) (record.Concern, value.Value) {
	if c.explain == nil || !c.takesNulls && slices.ContainsFunc(args, value.Value.IsNull) {
		return "", value.Null
	}
	return c.explain(c.site, args)
}

// Quiet returns the call with no Loss of its own, as TRY_CAST has none.
func (e *Expr) Quiet() *Expr {
	quiet := *e
	quiet.Lost = ""
	if e.call != nil {
		c := *e.call
		c.explain = nil
		quiet.call = &c
	}
	return &quiet
}

// isCondition reports whether an argument of a call is taken as true or false.
func isCondition(function string, index, args int) bool {
	if function == "CASE" || function == "if" {
		return !isResult(index, args)
	}
	return function == "AND" || function == "OR" || function == "IS TRUE" || function == "IS FALSE"
}

// matters reports whether a Loss in one argument bears on a call's result. It does not in a branch
// that is not taken, nor where the query itself tests for the NULL or tries another reading.
func matters(function string, concern record.Concern, index int, args []value.Value, result value.Value) bool {
	switch function {
	case "IS NULL":
		return false
	case "AND", "OR":
		return result.IsNull()
	case "coalesce":
		return coalesce(args[:index]).IsNull() && (result.IsNull() || concern != record.NotATime)
	case "CASE", "if":
		for condition := 0; condition+1 < len(args) && condition < index; condition += 2 {
			if taken := args[condition].IsTrue(); taken || index == condition+1 {
				return taken && index == condition+1
			}
		}
	}
	return true
}

package expr

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// A Type holds for all but odd values: an integer that passes 64 bits becomes an
// exact float. KindFloat stands for any number.

// typeRule gives the Type of a call.
type typeRule func(args []*Expr) *format.Type

var typeRules = func() map[string]typeRule {
	rules := map[string]typeRule{
		"+": sumType, "-": differenceType, "*": scaledType, "NEGATE": scaledType, "%": numberType, "mod": numberType, "abs": numberType,
		"round": numberType, "trunc": numberType, "floor": numberType, "ceil": numberType,
		"DECIMAL": decimalType, KeepNull: firstType, RestoreNull: firstType,
		"CASE": choiceType, "if": choiceType, "coalesce": CommonType, "least": CommonType, "greatest": CommonType,
		"nullif": firstType,
		"/": func(args []*Expr) *format.Type {
			return scaledType([]*Expr{args[0], Constant(value.Float(1))})
		},
		"date_part": func(args []*Expr) *format.Type {
			if part, _ := args[0].Value(); strings.TrimSuffix(strings.ToLower(part.Text), "s") == "epoch" {
				return format.TypeOf(value.KindFloat)
			}
			return format.TypeOf(value.KindInt)
		},
		"WINDOW":     func([]*Expr) *format.Type { return format.WindowType },
		"MEMBER":     func(args []*Expr) *format.Type { return args[0].Type.At(format.Step{Name: args[1].constant.Text}) },
		"ELEMENT":    elementType,
		"parse_json": func([]*Expr) *format.Type { return nil },
	}
	for kind, names := range map[value.Kind]string{
		value.KindBool: "=,<>,<,<=,>,>=,AND,OR,NOT,IN,IS NULL,IS TRUE,IS FALSE,IS DISTINCT FROM,BOOLEAN,LIKE,ILIKE," +
			"starts_with,ends_with,contains,regexp_like,array_contains",
		value.KindInt: "BIGINT,length,strpos,sign,url_port,array_length,date_diff," +
			"year,quarter,month,week,day,dayofweek,dayofyear,hour,minute,second,epoch_ms,epoch_us",
		value.KindFloat: "DOUBLE,power,atan2,log,log10,ln,log2,exp,sqrt,sin,cos,tan,asin,acos,atan,radians,degrees,pi,epoch",
		value.KindTime:  "TIMESTAMP,date_trunc,strptime,to_timestamp," + AtTimeZone,
		value.KindString: "VARCHAR,DATE,WINDOW_ID,||,lower,upper,reverse,md5,sha256,from_base64,chr,trim,ltrim,rtrim,substring,left,right," +
			"split_part,replace,lpad,rpad,concat,concat_ws,regexp_extract,regexp_replace,strftime,array_to_string," +
			"url_scheme,url_host,url_path,url_query,url_fragment,url_param,url_decode,url_encode",
	} {
		for name := range strings.SplitSeq(names, ",") {
			rules[name] = func([]*Expr) *format.Type { return format.TypeOf(kind) }
		}
	}
	return rules
}()

func firstType(args []*Expr) *format.Type { return args[0].Type }

func decimalType(args []*Expr) *format.Type {
	if t := numberType(args); t.Is(value.KindInt) {
		return t
	}
	return format.DecimalType
}

func elementType(args []*Expr) *format.Type { return args[0].Type.At(format.Step{IsIndex: true}) }

func isNumber(e *Expr) bool { return e.Type.Is(value.KindInt) || e.Type.Is(value.KindFloat) }

func anyIs(args []*Expr, kind value.Kind) bool {
	return slices.ContainsFunc(args, func(e *Expr) bool { return e.Type.Is(kind) })
}

func numberType(args []*Expr) *format.Type {
	if slices.ContainsFunc(args, func(e *Expr) bool { return !e.Type.Is(value.KindInt) && !e.Type.Is(value.KindBool) }) {
		return format.TypeOf(value.KindFloat)
	}
	return format.TypeOf(value.KindInt)
}

func scaledType(args []*Expr) *format.Type {
	if anyIs(args, value.KindInterval) {
		return format.TypeOf(value.KindInterval)
	}
	return numberType(args)
}

// sumType is unknown beside text, which may be a number or a time. A number that an interval moves is a time.
func sumType(args []*Expr) *format.Type {
	a := args[0]
	b := args[1]
	switch {
	case isNumber(a) && isNumber(b):
		return numberType(args)
	case anyIs(args, value.KindInterval) && isLength(a) && isLength(b):
		return format.TypeOf(value.KindInterval)
	case anyIs(args, value.KindTime), anyIs(args, value.KindInterval) && a.Type != nil && b.Type != nil:
		return format.TypeOf(value.KindTime)
	}
	return nil
}

func isLength(e *Expr) bool { return e.Type.Is(value.KindInterval) || e.Times.Span && isNumber(e) }

func differenceType(args []*Expr) *format.Type {
	switch by, isConstant := args[1].Value(); {
	case args[1].Type.Is(value.KindInterval), args[0].Type.Is(value.KindTime) && isConstant && !by.IsTimestamp() && !looksLikeEpoch(by):
		return sumType(args)
	case args[1].Type.Is(value.KindTime), isConstant && by.IsTimestamp():
		return format.TypeOf(value.KindFloat)
	case args[1].Type != nil && (isNumber(args[0]) || args[0].Type.Is(value.KindInterval)):
		return numberType(args)
	}
	return nil
}

func choiceType(args []*Expr) *format.Type { return CommonType(choicesOf("CASE", args)) }

// CommonType returns the Type of a value that is any one of some.
func CommonType(choices []*Expr) *format.Type {
	common := format.TypeOf(value.KindNull)
	for _, e := range choices {
		switch t := e.Type; {
		case t.Is(value.KindNull), t == common, common.Is(value.KindFloat) && isNumber(e):
		case common.Is(value.KindNull), common.Is(value.KindInt) && isNumber(e):
			common = t
		case t == nil || t.Kind == value.KindJSON || !common.Is(t.Kind):
			return nil
		}
	}
	return common
}

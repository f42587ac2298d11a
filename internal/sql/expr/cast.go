package expr

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

func castToBoolean(args []value.Value) value.Value { return args[0].Truth() }

func castToInteger(scratch *[]byte, args []value.Value) value.Value {
	n, ok := args[0].Integer()
	if !ok {
		return value.Null
	}
	return value.Int(n).In(args[0].Unit(), scratch)
}

func castToDouble(scratch *[]byte, args []value.Value) value.Value {
	n := args[0].Number()
	if n.IsNull() {
		return value.Null
	}
	return value.Float(n.Float64()).In(args[0].Unit(), scratch)
}

// castToDecimal takes a value, a precision and perhaps a scale. With only the value, it keeps every digit.
func castToDecimal(scratch *[]byte, args []value.Value) value.Value {
	v := args[0]
	if len(args) == 1 && v.Kind == value.KindFloat && v.Text != "" {
		return v
	}

	wholeDigits := int64(math.MaxInt32)
	scale := int64(decimal.MaxDigits)
	if len(args) > 1 {
		scale, _ = optionalInteger(args, 2, 0)
		wholeDigits = args[1].Bits - scale
	}

	d, exact := asDecimal(v)
	if !exact {
		n := v.Number()
		if n.IsNull() || math.Log10(math.Abs(n.Float64())) >= float64(wholeDigits) {
			return value.Null
		}
		if len(args) == 1 || math.Abs(n.Float64()) >= 1<<53 {
			return value.Float(n.Float64())
		}
		// Only the fraction has too many digits for a decimal, and the scale drops them.
		*scratch = strconv.AppendFloat(*scratch, n.Float64(), 'f', int(scale), 64)
		return value.FloatFromJSON(value.Borrow(*scratch))
	}

	d, _ = d.Round(scale, decimal.HalfAwayFromZero) // dropping a digit leaves room for a carry
	if !d.FitsWhole(int(wholeDigits)) {
		return value.Null
	}
	return exactLike(d, v.Kind == value.KindFloat, scratch).In(v.Unit(), scratch)
}

// castToText takes a value, and perhaps the most characters to keep.
func castToText(scratch *[]byte, args []value.Value) value.Value {
	text := args[0]
	if text.Kind != value.KindString {
		*scratch = text.AppendText(*scratch)
		text = value.String(value.Borrow(*scratch))
	}

	if len(args) == 2 {
		if kept, dropped := cutAt(text.Text, args[1].Bits); dropped != "" {
			return value.String(kept)
		}
	}
	return text
}

// typeNames maps each SQL type to the operator that casts to it.
var typeNames = map[string]string{
	"BIGINT":      "BIGINT",
	"INT":         "BIGINT",
	"INTEGER":     "BIGINT",
	"SMALLINT":    "BIGINT",
	"TINYINT":     "BIGINT",
	"LONG":        "BIGINT",
	"DOUBLE":      "DOUBLE",
	"FLOAT":       "DOUBLE",
	"REAL":        "DOUBLE",
	"DECIMAL":     "DECIMAL",
	"NUMERIC":     "DECIMAL",
	"VARCHAR":     "VARCHAR",
	"TEXT":        "VARCHAR",
	"STRING":      "VARCHAR",
	"CHAR":        "VARCHAR",
	"BOOLEAN":     "BOOLEAN",
	"BOOL":        "BOOLEAN",
	"TIMESTAMP":   "TIMESTAMP",
	"TIMESTAMPTZ": "TIMESTAMP",
	"DATETIME":    "TIMESTAMP",
	"DATE":        "DATE",
	"JSON":        "parse_json",
}

// CastTo returns the operator that casts to a SQL type.
func CastTo(typeName string) (operator string, ok bool) {
	operator, ok = typeNames[strings.ToUpper(typeName)]
	return operator, ok
}

// TypeNames returns the types that CastTo knows, sorted.
func TypeNames() []string { return slices.Sorted(maps.Keys(typeNames)) }

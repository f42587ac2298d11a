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

// casts has all but those to times. The sizes of a type are further arguments, and are constants.
var casts = map[string]function{
	"BIGINT":  {min: 1, max: 1, kernel: castToInteger},
	"DOUBLE":  {min: 1, max: 1, kernel: castToDouble},
	"DECIMAL": {min: 1, max: 3, kernel: castToDecimal},
	"BOOLEAN": fixed(1, func(a []value.Value) value.Value { return a[0].Truth() }),
	"VARCHAR": {min: 1, max: 2, kernel: castToText},
}

func castToInteger(scratch *[]byte, a []value.Value) value.Value {
	n, ok := a[0].Integer()
	if !ok {
		return value.Null
	}
	return value.Int(n).In(a[0].Unit(), scratch)
}

func castToDouble(scratch *[]byte, a []value.Value) value.Value {
	n := a[0].Number()
	if n.IsNull() {
		return value.Null
	}
	return value.Float(n.Float64()).In(a[0].Unit(), scratch)
}

// castToDecimal takes a precision, and perhaps a scale. With neither it keeps every digit.
func castToDecimal(scratch *[]byte, a []value.Value) value.Value {
	v := a[0]
	if len(a) == 1 && v.Kind == value.KindFloat && v.Text != "" {
		return v
	}
	wholeDigits := int64(math.MaxInt32)
	scale := int64(decimal.MaxDigits)
	if len(a) > 1 {
		scale, _ = optionalInteger(a, 2, 0)
		wholeDigits = a[1].Bits - scale
	}
	d, exact := asDecimal(v)
	if !exact {
		n := v.Number()
		if n.IsNull() || math.Log10(math.Abs(n.Float64())) >= float64(wholeDigits) {
			return value.Null
		}
		if len(a) == 1 || math.Abs(n.Float64()) >= 1<<53 {
			return value.Float(n.Float64())
		}
		// Its fraction has too many digits, and the scale drops those.
		*scratch = strconv.AppendFloat(*scratch, n.Float64(), 'f', int(scale), 64)
		return value.SpeltFloat(value.Borrow(*scratch))
	}
	d, _ = d.Round(scale, decimal.HalfAwayFromZero) // dropping a digit leaves room for a carry
	if !d.FitsWhole(int(wholeDigits)) {
		return value.Null
	}
	return exactLike(d, v.Kind == value.KindFloat, scratch).In(v.Unit(), scratch)
}

// castToText takes the most characters to keep.
func castToText(scratch *[]byte, a []value.Value) value.Value {
	text := a[0]
	if text.Kind != value.KindString {
		*scratch = text.AppendText(*scratch)
		text = value.String(value.Borrow(*scratch))
	}
	if len(a) == 2 {
		if kept, dropped := cutAt(text.Text, a[1].Bits); dropped != "" {
			return value.String(kept)
		}
	}
	return text
}

var typeNames = map[string]string{
	"BIGINT": "BIGINT", "INT": "BIGINT", "INTEGER": "BIGINT", "SMALLINT": "BIGINT", "TINYINT": "BIGINT", "LONG": "BIGINT",
	"DOUBLE": "DOUBLE", "FLOAT": "DOUBLE", "REAL": "DOUBLE", "DECIMAL": "DECIMAL", "NUMERIC": "DECIMAL",
	"VARCHAR": "VARCHAR", "TEXT": "VARCHAR", "STRING": "VARCHAR", "CHAR": "VARCHAR",
	"BOOLEAN": "BOOLEAN", "BOOL": "BOOLEAN",
	"TIMESTAMP": "TIMESTAMP", "TIMESTAMPTZ": "TIMESTAMP", "DATETIME": "TIMESTAMP", "DATE": "DATE",
	"JSON": "parse_json",
}

// CastTo returns the operator that casts to a SQL type.
func CastTo(typeName string) (operator string, ok bool) {
	operator, ok = typeNames[strings.ToUpper(typeName)]
	return operator, ok
}

// TypeNames returns the types that CastTo knows, sorted.
func TypeNames() []string { return slices.Sorted(maps.Keys(typeNames)) }

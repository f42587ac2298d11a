package expr

import (
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/timetext"
	"github.com/sessionizer/sessionizer/internal/value"
)

var casts = map[string]function{
	"BIGINT": fixed(1, func(a []value.Value) value.Value {
		if n, ok := a[0].Integer(); ok {
			return value.Int(n)
		}
		return value.Null
	}),
	"DOUBLE":  floating(func(x float64) float64 { return x }),
	"DECIMAL": fixed(1, func(a []value.Value) value.Value { return a[0].Number() }),
	"BOOLEAN": fixed(1, func(a []value.Value) value.Value { return a[0].Truth() }),
	"VARCHAR": {min: 1, max: 1, kernel: concat},
	"TIMESTAMP": fixed(1, func(a []value.Value) value.Value {
		return timeOrNull(a[0].Timestamp())
	}),
	"DATE": {min: 1, max: 1, kernel: func(scratch *[]byte, a []value.Value) value.Value {
		t, ok := a[0].Timestamp()
		if !ok {
			return value.Null
		}
		return built(scratch, timetext.Append(*scratch, t)[:len("2006-01-02")])
	}},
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

func timeOrNull(t int64, ok bool) value.Value {
	if !ok {
		return value.Null
	}
	return value.Time(t)
}

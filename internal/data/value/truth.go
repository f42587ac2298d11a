package value

import "strings"

// Truth returns v as a boolean, or NULL if it does not read as one.
func (v Value) Truth() Value {
	switch {
	case v.Kind == KindBool:
		return v
	case v.Kind == KindString && strings.EqualFold(v.Text, "true"):
		return Bool(true)
	case v.Kind == KindString && strings.EqualFold(v.Text, "false"):
		return Bool(false)
	}
	if n := v.Number(); !n.IsNull() {
		return Bool(n.Float64() != 0)
	}
	return Null
}

// IsTrue reports whether v passes a WHERE clause.
func (v Value) IsTrue() bool {
	if v.Kind == KindBool {
		return v.Bits != 0
	}
	return v.Truth().Bits != 0
}

package expr

import "github.com/sessionizer/sessionizer/internal/value"

var operators = map[string]function{
	"+": infix(add), "-": infix(subtract), "*": infix(multiply), "/": infix(divide), "%": infix(remainder),
	"NEGATE": fixed(1, func(a []value.Value) value.Value { return multiply(a[0], value.Int(-1)) }),
	"||":     {min: 2, max: 2, infix: true, kernel: concat},

	"=":  infix(func(a, b value.Value) value.Value { return value.Bool(value.Equal(a, b)) }),
	"<>": infix(func(a, b value.Value) value.Value { return value.Bool(!value.Equal(a, b)) }),
	"<":  comparison(func(order int) bool { return order < 0 }),
	"<=": comparison(func(order int) bool { return order <= 0 }),
	">":  comparison(func(order int) bool { return order > 0 }),
	">=": comparison(func(order int) bool { return order >= 0 }),

	"AND": connective(false),
	"OR":  connective(true),
	"NOT": fixed(1, not),
	"IN":  {min: 2, max: many, takesNulls: true, prepare: prepareIn},

	"IS NULL":          fixed(1, func(a []value.Value) value.Value { return value.Bool(a[0].IsNull()) }).withNulls(),
	"IS TRUE":          fixed(1, func(a []value.Value) value.Value { return value.Bool(a[0].IsTrue()) }).withNulls(),
	"IS FALSE":         fixed(1, func(a []value.Value) value.Value { return value.Bool(not(a).IsTrue()) }).withNulls(),
	"IS DISTINCT FROM": infix(distinct).withNulls(),

	"CASE":     ranged(2, many, searchedCase).withNulls(),
	"if":       ranged(2, 3, searchedCase).withNulls(),
	"coalesce": ranged(1, many, coalesce).withNulls(),
	"nullif":   fixed(2, nullif).withNulls(),
	"least":    extreme(-1),
	"greatest": extreme(1),
}

func infix(f func(a, b value.Value) value.Value) function {
	return function{min: 2, max: 2, infix: true, kernel: func(_ *[]byte, a []value.Value) value.Value { return f(a[0], a[1]) }}
}

func comparison(holds func(order int) bool) function {
	return infix(func(a, b value.Value) value.Value {
		if order, ok := value.Compare(a, b); ok {
			return value.Bool(holds(order))
		}
		return value.Null
	})
}

// connective is AND or OR: one decisive operand settles it, even beside NULL.
func connective(decisive bool) function {
	return infix(func(a, b value.Value) value.Value {
		a, b = a.Truth(), b.Truth()
		switch want := value.Bool(decisive); {
		case a == want || b == want:
			return want
		case a.IsNull() || b.IsNull():
			return value.Null
		}
		return value.Bool(!decisive)
	}).withNulls()
}

func not(a []value.Value) value.Value {
	if truth := a[0].Truth(); !truth.IsNull() {
		return value.Bool(!truth.IsTrue())
	}
	return value.Null
}

// prepareIn looks a long list up, where its constants and the value are all integers, or all plain text.
func prepareIn(args []*Expr) (kernel, error) {
	const shortList = 8
	first, _ := args[1].Value()
	set := map[value.Value]bool{}
	for _, arg := range args[1:] {
		v, _ := arg.Value()
		if len(args) <= shortList || v.Kind != first.Kind || v.Kind != value.KindInt && (v.Kind != value.KindString || v.IsTimestamp()) {
			return ranged(2, many, in).kernel, nil
		}
		set[plain(v)] = true
	}
	return func(_ *[]byte, a []value.Value) value.Value {
		switch a[0].Kind {
		case value.KindNull:
			return value.Null
		case first.Kind:
			return value.Bool(set[plain(a[0])])
		default:
			return in(a)
		}
	}, nil
}

// plain leaves out the part that an integer or a string does not use.
func plain(v value.Value) value.Value {
	if v.Kind == value.KindInt {
		return value.Int(v.Bits)
	}
	return value.String(v.Text)
}

func in(a []value.Value) value.Value {
	if a[0].IsNull() {
		return value.Null
	}
	result := value.Bool(false)
	for _, candidate := range a[1:] {
		if candidate.IsNull() {
			result = value.Null
		} else if value.Equal(a[0], candidate) {
			return value.Bool(true)
		}
	}
	return result
}

func distinct(a, b value.Value) value.Value {
	if a.IsNull() || b.IsNull() {
		return value.Bool(a.IsNull() != b.IsNull())
	}
	return value.Bool(!value.Equal(a, b))
}

// searchedCase takes pairs of a condition and a result, then perhaps a default.
func searchedCase(a []value.Value) value.Value {
	for ; len(a) >= 2; a = a[2:] {
		if a[0].IsTrue() {
			return a[1]
		}
	}
	return coalesce(a)
}

func coalesce(a []value.Value) value.Value {
	for _, v := range a {
		if !v.IsNull() {
			return v
		}
	}
	return value.Null
}

func nullif(a []value.Value) value.Value {
	if distinct(a[0], a[1]).IsTrue() {
		return a[0]
	}
	return value.Null
}

// extreme is least or greatest, which skip NULLs.
func extreme(sign int) function {
	return ranged(1, many, func(a []value.Value) value.Value {
		best := coalesce(a)
		for _, v := range a {
			if v.IsNull() {
				continue
			}
			order, ok := value.Compare(v, best)
			if !ok {
				return value.Null
			}
			if order*sign > 0 {
				best = v
			}
		}
		return best
	}).withNulls()
}

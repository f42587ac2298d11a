package expr

import (
	"cmp"

	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

var operators = map[string]function{
	"+": preparedInfix(prepareAdd), "-": preparedInfix(prepareSubtract), "*": preparedInfix(scaling(multiply)), "/": preparedInfix(scaling(divide)),
	"%":      {min: 2, max: 2, infix: true, kernel: remainder},
	"NEGATE": {min: 1, max: 1, kernel: func(scratch *[]byte, a []value.Value) value.Value { return negate(scratch, a[0]) }},
	"||":     {min: 2, max: 2, infix: true, kernel: concat},

	"=":  comparing(func(c comparer, a, b value.Value) value.Value { return value.Bool(c.equal(a, b)) }),
	"<>": comparing(func(c comparer, a, b value.Value) value.Value { return value.Bool(!c.equal(a, b)) }),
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
	"IS DISTINCT FROM": comparing(comparer.distinct).withNulls(),

	"CASE":     ranged(2, many, searchedCase).withNulls(),
	"if":       ranged(2, 3, searchedCase).withNulls(),
	"coalesce": ranged(1, many, coalesce).withNulls(),
	"nullif":   {min: 2, max: 2, takesNulls: true, prepare: comparing(comparer.nullif).prepare},
	"least":    extreme(-1),
	"greatest": extreme(1),

	KeepNull:    fixed(1, func(a []value.Value) value.Value { return cmp.Or(a[0], value.KeptNull) }).withNulls(),
	RestoreNull: fixed(1, restoreNull),
}

// RESPECT NULLS puts the first of these around an aggregate's argument, and the second around its result.
const (
	KeepNull    = "KEEP_NULL"
	RestoreNull = "RESTORE_NULL"
)

func restoreNull(a []value.Value) value.Value {
	if a[0] == value.KeptNull {
		return value.Null
	}
	return a[0]
}

func preparedInfix(prepare func(*site) (kernel, error)) function {
	return function{min: 2, max: 2, infix: true, prepare: prepare}
}

func comparing(f func(c comparer, a, b value.Value) value.Value) function {
	return preparedInfix(func(s *site) (kernel, error) {
		c := comparer{s.sharedFormat()}
		return func(_ *[]byte, a []value.Value) value.Value { return f(c, a[0], a[1]) }, nil
	})
}

func infix(f func(a, b value.Value) value.Value) function {
	return function{min: 2, max: 2, infix: true, kernel: func(_ *[]byte, a []value.Value) value.Value { return f(a[0], a[1]) }}
}

func comparison(holds func(order int) bool) function {
	return comparing(func(c comparer, a, b value.Value) value.Value {
		if order, ok := c.compare(a, b); ok {
			return value.Bool(holds(order))
		}
		return value.Null
	})
}

// connective is AND or OR: one decisive operand settles it, even beside NULL.
func connective(decisive bool) function {
	return infix(func(a, b value.Value) value.Value {
		a = a.Truth()
		b = b.Truth()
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

// prepareIn looks a long list up, where its constants and the value are all exact numbers, or all plain text.
func prepareIn(s *site) (kernel, error) {
	const shortList = 8
	c := comparer{s.sharedFormat()}
	scan := func(_ *[]byte, a []value.Value) value.Value { return c.in(a) }
	if len(s.args) <= shortList || c.format.IsPattern() {
		return scan, nil
	}
	numbers := map[decimal.Decimal]bool{}
	texts := map[string]bool{}
	for _, arg := range s.args[1:] {
		v, _ := arg.Value()
		if d, exact := exactNumber(v); exact {
			numbers[d] = true
		} else if v.Kind == value.KindString && !v.IsTimestamp() {
			texts[v.Text] = true
		} else {
			return scan, nil
		}
	}
	if len(numbers) > 0 && len(texts) > 0 {
		return scan, nil
	}
	return func(_ *[]byte, a []value.Value) value.Value {
		if len(texts) > 0 && a[0].Kind == value.KindString {
			return value.Bool(texts[a[0].Text])
		}
		if d, exact := exactNumber(a[0]); exact && len(numbers) > 0 {
			return value.Bool(numbers[d])
		}
		return c.in(a)
	}, nil
}

func exactNumber(v value.Value) (decimal.Decimal, bool) {
	if !isPlainNumber(v) {
		return decimal.Decimal{}, false
	}
	return v.Decimal()
}

func (c comparer) in(a []value.Value) value.Value {
	if a[0].IsNull() {
		return value.Null
	}
	result := value.Bool(false)
	for _, candidate := range a[1:] {
		if candidate.IsNull() {
			result = value.Null
		} else if c.equal(a[0], candidate) {
			return value.Bool(true)
		}
	}
	return result
}

func (c comparer) distinct(a, b value.Value) value.Value {
	if a.IsNull() || b.IsNull() {
		return value.Bool(a.IsNull() != b.IsNull())
	}
	return value.Bool(!c.equal(a, b))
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

func (c comparer) nullif(a, b value.Value) value.Value {
	if c.distinct(a, b).IsTrue() {
		return a
	}
	return value.Null
}

// extreme is least or greatest, which skip NULLs.
func extreme(sign int) function {
	return function{min: 1, max: many, takesNulls: true, prepare: func(s *site) (kernel, error) {
		c := comparer{s.sharedFormat()}
		return func(_ *[]byte, a []value.Value) value.Value { return c.extreme(a, sign) }, nil
	}}
}

func (c comparer) extreme(a []value.Value, sign int) value.Value {
	best := coalesce(a)
	for _, v := range a {
		if v.IsNull() {
			continue
		}
		order, ok := c.compare(v, best)
		if !ok {
			return value.Null
		}
		if order*sign > 0 {
			best = v
		}
	}
	return best
}

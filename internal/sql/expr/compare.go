package expr

import (
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// comparer compares values of which some may be times in a format.
type comparer struct{ format timetext.Format }

func newComparer(s *site) comparer { return comparer{format: s.sharedFormat()} }

func (c comparer) compare(a, b value.Value) (int, bool) {
	if c.format != (timetext.Format{}) {
		a, b = c.coerce(a, b)
	}
	return value.Compare(a, b)
}

func (c comparer) equal(a, b value.Value) bool {
	if c.format != (timetext.Format{}) {
		a, b = c.coerce(a, b)
	}
	return value.Equal(a, b)
}

// coerce returns both values as times, if one can only be a time and the other reads as a time.
func (c comparer) coerce(a, b value.Value) (value.Value, value.Value) {
	x := a.Ordered(c.format)
	y := b.Ordered(c.format)
	if x.Kind != value.KindTime && y.Kind != value.KindTime {
		return a, b
	}

	first, okA := x.TimestampIn(c.format)
	second, okB := y.TimestampIn(c.format)
	if !okA || !okB {
		return a, b
	}
	return value.Time(first), value.Time(second)
}

// comparing implements a function that compares its two arguments.
func comparing(f func(c comparer, a, b value.Value) value.Value) implementation {
	return prepared(func(s *site) (kernel, error) {
		c := newComparer(s)
		return func(_ *[]byte, args []value.Value) value.Value { return f(c, args[0], args[1]) }, nil
	})
}

// equality implements = if want is true, and otherwise <>.
func equality(want bool) implementation {
	return comparing(func(c comparer, a, b value.Value) value.Value { return value.Bool(c.equal(a, b) == want) })
}

// inequality implements <, <=, > or >=. Values that have no order between them give NULL.
func inequality(holds func(order int) bool) implementation {
	return comparing(func(c comparer, a, b value.Value) value.Value {
		if order, ok := c.compare(a, b); ok {
			return value.Bool(holds(order))
		}
		return value.Null
	})
}

func isLess(order int) bool           { return order < 0 }
func isLessOrEqual(order int) bool    { return order <= 0 }
func isGreater(order int) bool        { return order > 0 }
func isGreaterOrEqual(order int) bool { return order >= 0 }

func (c comparer) distinct(a, b value.Value) value.Value {
	if a.IsNull() || b.IsNull() {
		return value.Bool(a.IsNull() != b.IsNull())
	}
	return value.Bool(!c.equal(a, b))
}

func (c comparer) nullif(a, b value.Value) value.Value {
	if c.distinct(a, b).IsTrue() {
		return a
	}
	return value.Null
}

// prepareIn returns the kernel of IN. It scans the list, unless the list is long and fits an inSet.
func prepareIn(s *site) (kernel, error) {
	const shortList = 8
	c := newComparer(s)
	scan := func(_ *[]byte, args []value.Value) value.Value { return c.in(args) }
	if len(s.args) <= shortList || c.format.IsPattern() {
		return scan, nil
	}
	set, ok := newInSet(s.args[1:])
	if !ok {
		return scan, nil
	}

	return func(_ *[]byte, args []value.Value) value.Value {
		if len(set.texts) > 0 && args[0].Kind == value.KindString {
			return value.Bool(set.texts[args[0].Text])
		}
		if d, exact := exactNumber(args[0]); exact && len(set.numbers) > 0 {
			return value.Bool(set.numbers[d])
		}
		return c.in(args) // the value needs coercion
	}, nil
}

// inSet holds the constants of an IN list for lookup by hash. At most one of its maps has entries.
type inSet struct {
	numbers map[decimal.Decimal]bool
	texts   map[string]bool
}

// newInSet reports false unless the list's items are constants, and are all exact numbers or all plain text.
func newInSet(list []*Expr) (inSet, bool) {
	set := inSet{
		numbers: map[decimal.Decimal]bool{},
		texts:   map[string]bool{},
	}
	for _, item := range list {
		v, _ := item.Value()
		switch d, exact := exactNumber(v); {
		case exact:
			set.numbers[d] = true
		case v.Kind == value.KindString && !v.IsTimestamp():
			set.texts[v.Text] = true
		default:
			return inSet{}, false
		}
	}
	return set, len(set.numbers) == 0 || len(set.texts) == 0
}

func exactNumber(v value.Value) (decimal.Decimal, bool) {
	if !isPlainNumber(v) {
		return decimal.Decimal{}, false
	}
	return v.Decimal()
}

// in reports whether the first argument is among the others. It gives NULL if none matches and any is NULL.
func (c comparer) in(args []value.Value) value.Value {
	if args[0].IsNull() {
		return value.Null
	}

	result := value.Bool(false)
	for _, candidate := range args[1:] {
		if candidate.IsNull() {
			result = value.Null
		} else if c.equal(args[0], candidate) {
			return value.Bool(true)
		}
	}
	return result
}

// extreme implements least, with the sign -1, or greatest, with the sign 1. Both skip NULLs.
func extreme(sign int) implementation {
	return prepared(func(s *site) (kernel, error) {
		c := newComparer(s)
		return func(_ *[]byte, args []value.Value) value.Value { return c.extreme(args, sign) }, nil
	})
}

func (c comparer) extreme(args []value.Value, sign int) value.Value {
	best := coalesce(args)
	for _, v := range args {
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

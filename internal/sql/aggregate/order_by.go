package aggregate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// SortKey says how one key of an aggregate's ORDER BY orders its values.
type SortKey struct {
	Descending bool
	NullsFirst bool
	Times      timetext.Format // the format in which the key's times are read
}

// MaxSortKeys is the most keys that the ORDER BY of an aggregate may have.
const MaxSortKeys = 8

// orderRule says what an ORDER BY does to an aggregate.
type orderRule uint8

const (
	// orderIgnored means that the result is the same in any order.
	orderIgnored orderRule = iota
	// orderSortsRows means that the rows are taken in that order, in place of the order of time.
	orderSortsRows
	// orderSortsValues means that only a descending order of the aggregate's own values changes the result.
	orderSortsValues
	// orderBreaksTies means that an order of the aggregate's own values counts, and any other order is refused.
	orderBreaksTies
	// orderRefused means that the aggregate has an order of its own.
	orderRefused
)

// OrderedBy returns the aggregate with an ORDER BY, whose keys have the given values. isByOwnValue says that the only
// key is the aggregate's first argument. An ORDER BY that cannot change the result is left out.
func (s Spec) OrderedBy(keys []SortKey, values []*expr.Expr, isByOwnValue bool) (Spec, error) {
	reversesValues := isByOwnValue && keys[0].Descending
	switch rule := definitions[s.Name].orderBy; {
	case rule == orderIgnored, rule == orderSortsValues && !reversesValues:
		return s, nil
	case rule == orderRefused && s.Name == Funnel:
		return s, errors.New("a funnel follows event time, so it takes no other ORDER BY")
	case rule == orderRefused:
		return s, fmt.Errorf("%s takes no ORDER BY; to break its ties, write first(x ORDER BY y, z)", s.Name)
	case rule == orderBreaksTies && !isByOwnValue:
		return s, fmt.Errorf("%s can be ordered only by its own value; otherwise the earliest value wins a tie", s.Name)
	case s.Distinct && !isByOwnValue:
		return s, errors.New("distinct values can be ordered only by themselves; " +
			"without ORDER BY, each stands where it first occurs")
	case len(keys) > MaxSortKeys:
		return s, fmt.Errorf("the ORDER BY of an aggregate takes up to %d keys", MaxSortKeys)
	}

	s.Args = slices.Concat(s.Args, values)
	s.OrderBy = keys
	return s, nil
}

// operands returns the number of Args that are not sort keys. A row counts only if none of those is NULL.
func (s Spec) operands() int { return len(s.Args) - len(s.OrderBy) }

// descends reports whether an aggregate that is ordered by its own values has them in descending order.
func (s Spec) descends() bool { return len(s.OrderBy) > 0 && s.OrderBy[0].Descending }

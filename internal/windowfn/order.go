package windowfn

import (
	"cmp"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// keySet has a bit for each key of an Order.
type keySet uint32

// kinds says what each sort key has been in a partition.
//
// With no schema, "9" and "10" may be prices or product codes. As for min and
// max, strings are ordered as the numbers or times that they read as, unless all
// of a key's values are strings and some read as neither. Then the order is by text.
type kinds struct {
	readable keySet // a string that reads as a number or a time
	onlyText keySet // any other string
	other    keySet // no string
}

func (k *kinds) note(keys []windowspec.SortKey, rows *log, row int) {
	for i := range keys {
		key := &keys[i]
		switch v := readSortKey(key, rows, row); {
		case v.IsNull():
		case !v.HasText():
			k.other |= 1 << i
		case sortable(v, false).Kind == value.KindString:
			k.onlyText |= 1 << i
		default:
			k.readable |= 1 << i
		}
	}
}

func (k kinds) asText() keySet { return k.onlyText &^ k.other }

// unsettled returns the keys by which further rows could change the order of these.
func (k kinds) unsettled() keySet { return k.readable &^ k.other }

// sortable returns NULL, an integer, a float, a time or a string.
func sortable(v value.Value, asText bool) value.Value {
	switch {
	case v.Kind == value.KindInt || v.Kind == value.KindTime || v.IsNull():
		return v
	case asText:
	case v.IsTimestamp():
		t, _ := v.Timestamp()
		return value.Time(t)
	default:
		if n := v.Number(); !n.IsNull() {
			return n
		}
	}
	return value.String(v.Text)
}

// class puts numbers before times, and those before text.
func class(v value.Value) uint64 {
	switch v.Kind {
	case value.KindTime:
		return 2
	case value.KindString:
		return 3
	default:
		return 1
	}
}

// compareRows orders two rows by their keys alone.
func compareRows(keys []windowspec.SortKey, rows *log, a, b int, asText keySet) int {
	for i := range keys {
		key := &keys[i]
		text := asText&(1<<i) != 0
		if order := compareByKey(key, sortable(readSortKey(key, rows, a), text), sortable(readSortKey(key, rows, b), text)); order != 0 {
			return order
		}
	}
	return 0
}

// compareTies orders two rows whose keys are equal.
func compareTies(rows *log, a, b int, byTime bool) int {
	if byTime && rows.time(a) != rows.time(b) {
		return cmp.Compare(rows.time(a), rows.time(b))
	}
	return cmp.Compare(rows.position(a), rows.position(b))
}

// readSortKey returns what a row is sorted by.
func readSortKey(k *windowspec.SortKey, rows *log, row int) value.Value {
	v := rows.read(row, k.Value)
	if k.Times != (timetext.Format{}) {
		return v.Ordered(k.Times)
	}
	return v
}

// compareByKey orders two results of sortable.
func compareByKey(k *windowspec.SortKey, a, b value.Value) (order int) {
	switch {
	case a.IsNull() || b.IsNull():
		order = cmp.Compare(min(b.Kind, 1), min(a.Kind, 1))
		if k.NullsFirst {
			return -order
		}
		return order
	case class(a) != class(b):
		order = cmp.Compare(class(a), class(b))
	case a.Kind == value.KindString:
		order = strings.Compare(a.Text, b.Text)
	default:
		order, _ = value.Compare(a, b)
	}
	if k.Descending {
		return -order
	}
	return order
}

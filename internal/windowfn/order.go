package windowfn

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/value"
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

func (k *kinds) note(keys []SortKey, rows *log, row int) {
	for i, key := range keys {
		switch v := rows.read(row, key.Value); {
		case v.IsNull():
		case v.Kind != value.KindString && v.Kind != value.KindJSON:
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

// compare orders two results of sortable.
func (k SortKey) compare(a, b value.Value) (order int) {
	switch {
	case a.IsNull() || b.IsNull():
		if order = cmp.Compare(min(b.Kind, 1), min(a.Kind, 1)); k.NullsFirst {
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

// compareRows orders two rows by their keys alone.
func compareRows(keys []SortKey, rows *log, a, b int, asText keySet) int {
	for i, key := range keys {
		text := asText&(1<<i) != 0
		if order := key.compare(sortable(rows.read(a, key.Value), text), sortable(rows.read(b, key.Value), text)); order != 0 {
			return order
		}
	}
	return 0
}

// digest returns a number that orders a result of sortable as compare does, or
// ties where that does not. exact means that it ties only with equal values.
func (k SortKey) digest(v value.Value) (digest uint64, exact bool) {
	const classBits, exactInts = 3, 1 << 48
	switch v.Kind {
	case value.KindNull:
		if k.NullsFirst {
			return 0, true
		}
		return math.MaxUint64, true
	case value.KindTime:
		digest, exact = uint64(v.Bits+1<<60), true
	case value.KindString:
		var prefix [8]byte
		copy(prefix[:7], v.Text)
		prefix[7] = byte(min(len(v.Text), 8)) << classBits
		digest, exact = binary.BigEndian.Uint64(prefix[:])>>classBits, len(v.Text) < 8
	default:
		bits := math.Float64bits(v.Float64() + 0) // which makes -0 into 0
		digest, exact = (bits^(uint64(int64(bits)>>63)|1<<63))>>classBits, v.Kind == value.KindInt && -exactInts < v.Bits && v.Bits < exactInts
	}
	if digest |= class(v) << (64 - classBits); k.Descending {
		return ^digest, exact
	}
	return digest, exact
}

// sorter sorts rows by digests that lie side by side, and looks at the rows only where those tie.
type sorter struct {
	tiesByTime bool
	entries    []sortEntry
	values     []value.Value // each row's keys
}

type sortEntry struct {
	digest         uint64
	time, position int64
	index          uint32
	exact          bool
}

// sort appends the numbers of the rows from one on, in order.
func (s *sorter) sort(dst []int, keys []SortKey, rows *log, from int, asText keySet) []int {
	width := len(keys)
	s.entries, s.values = slices.Grow(s.entries, rows.end-from), slices.Grow(s.values, (rows.end-from)*width)
	for row := from; row < rows.end; row++ {
		for i, key := range keys {
			s.values = append(s.values, sortable(rows.read(row, key.Value), asText&(1<<i) != 0))
		}
		e := sortEntry{position: rows.position(row), index: uint32(row - from)}
		if e.digest, e.exact = keys[0].digest(s.values[len(s.values)-width]); s.tiesByTime {
			e.time = rows.time(row)
		}
		s.entries = append(s.entries, e)
	}
	slices.SortFunc(s.entries, func(a, b sortEntry) int {
		if a.digest != b.digest {
			return cmp.Compare(a.digest, b.digest)
		}
		for i, key := range keys {
			if i == 0 && a.exact && b.exact {
				continue
			}
			if order := key.compare(s.values[int(a.index)*width+i], s.values[int(b.index)*width+i]); order != 0 {
				return order
			}
		}
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.position, b.position), cmp.Compare(a.index, b.index))
	})
	dst = slices.Grow(dst, len(s.entries))
	for _, e := range s.entries {
		dst = append(dst, from+int(e.index))
	}
	const worthKeeping = 1 << 12
	if clear(s.values); len(s.entries) > worthKeeping {
		s.entries, s.values = nil, nil
	}
	s.entries, s.values = s.entries[:0], s.values[:0]
	return dst
}

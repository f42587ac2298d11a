package column_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// generators each give values of one type.
var generators = []func(*rand.Rand) value.Value{
	func(*rand.Rand) value.Value { return value.Null },
	func(r *rand.Rand) value.Value { return value.Bool(r.IntN(2) == 0) },
	func(r *rand.Rand) value.Value { return value.Int(r.Int64N(3) - 1) },
	func(r *rand.Rand) value.Value { return value.Float(r.NormFloat64()) },
	func(*rand.Rand) value.Value { return value.FromJSONNumber("1.50") },
	func(r *rand.Rand) value.Value { return value.Time(r.Int64N(1 << 50)) },
	func(r *rand.Rand) value.Value { return value.Interval(r.Int64()) },
	func(r *rand.Rand) value.Value { return value.String(strings.Repeat("é1", r.IntN(15))) },
	func(*rand.Rand) value.Value { return value.FromUTF8("a\xff") },
	func(*rand.Rand) value.Value { return value.JSON("[1]") },
}

// typedRows returns rows of one type, sometimes with NULLs, or else randomRows.
func typedRows(random *rand.Rand) []value.Marked {
	if random.IntN(5) == 0 {
		return randomRows(random)
	}
	generate := generators[random.IntN(len(generators))]
	nullShare := random.IntN(2)
	rows := make([]value.Marked, random.IntN(70))
	for i := range rows {
		if random.IntN(4) >= nullShare {
			rows[i].Value = generate(random)
		}
	}
	return rows
}

func TestQuestionsAgreeWithTheRows(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 0))
	for range 1000 {
		rows := typedRows(random)
		c := fill(new(column.Column), rows)
		counts := map[value.Kind]int{}
		for _, row := range rows {
			counts[row.Kind]++
		}

		kind, ok := c.OneKind()
		if ok != (len(counts) <= 1) || ok && counts[kind] != len(rows) {
			t.Fatalf("OneKind gives %v, %v for %v", kind, ok, rows)
		}
		nulls := counts[value.KindNull]
		delete(counts, value.KindNull)
		kind, ok = c.KindBesideNulls()
		if ok != (len(counts) <= 1) || ok && counts[kind]+nulls != len(rows) {
			t.Fatalf("KindBesideNulls gives %v, %v for %v", kind, ok, rows)
		}
		hasBits := slices.ContainsFunc(rows, func(v value.Marked) bool { return v.Bits != 0 })
		if c.HasNulls() != (nulls > 0) || c.HasBits() != hasBits {
			t.Fatalf("HasNulls gives %v and HasBits %v for %v", c.HasNulls(), c.HasBits(), rows)
		}
	}
}

func TestBulkAppendsAgreeWithAppend(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 0))
	c := new(column.Column)
	for range 500 {
		want := typedRows(random)
		fill(c, want)

		source := append(typedRows(random), value.Marked{}, value.Marked{})
		view := fill(new(column.Column), source).Slice(1, len(source))
		picked := make([]uint32, random.IntN(40))
		for i := range picked {
			picked[i] = random.Uint32N(uint32(view.Len()))
			want = append(want, source[1+picked[i]])
		}
		c.Gather(&view, picked)

		repeats := random.IntN(70)
		c.AppendRepeated(source[0].Value, repeats)
		want = append(want, slices.Repeat([]value.Marked{{Value: source[0].Value}}, repeats)...)

		want = want[:random.IntN(len(want)+1)]
		c.Truncate(len(want))

		c.Extend(value.KindInt, 3)[0] = 7
		c.Set(c.Len()-1, value.KindBool, 1)
		c.AddText("a")
		c.EndTexts(value.KindString)
		want = append(want, unmarked(value.Int(7), value.Int(0), value.Bool(true), value.String("a"))...)

		room := c.ExtendTexts(value.KindString, 1, 2)
		room.Offsets[1] = room.Offsets[0] + 2
		copy(room.Text[room.Offsets[0]:], "bc and more")
		c.Append(value.String("d"))
		want = append(want, unmarked(value.String("bc"), value.String("d"))...)
		expectRows(t, "the column", c, want)
	}
}

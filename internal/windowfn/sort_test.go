package windowfn

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/collate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

func TestValuesOfAllKindsHaveOneOrder(t *testing.T) {
	ascendingValues := []value.Value{
		value.Float(-1e300), value.Int(-2), value.Float(-0.5), value.Int(0), value.String("9"), value.String("10"),
		value.Int(math.MaxInt64 - 1), value.Int(math.MaxInt64), value.Time(-1), value.Time(0), value.String(""),
		value.String("a"), value.String("a\x00"), value.String("abcdefgh"), value.String("abcdefgi"), value.Null,
	}
	key := &windowspec.SortKey{}
	for i, a := range ascendingValues {
		for _, b := range ascendingValues[i+1:] {
			x := collate.Normalize(a, false)
			y := collate.Normalize(b, false)
			if compareValues(key, x, y) >= 0 || compareValues(key, y, x) <= 0 || compareValues(key, x, x) != 0 {
				t.Errorf("%#v does not sort before %#v", a, b)
			}
			if abbreviate(key, x, 0) > abbreviate(key, y, 0) {
				t.Errorf("the abbreviation of %#v is above the abbreviation of %#v", a, b)
			}
		}
	}
}

// randomValue favours values whose abbreviations tie: large integers, and text with a long common prefix.
func randomValue(random *rand.Rand, kinds int) value.Value {
	switch random.IntN(kinds) {
	case 0:
		return value.String(strings.Repeat("x", []int{0, 6, 7, 20, 300}[random.IntN(5)]) + "ab"[random.IntN(3):])
	case 1:
		return value.Int(int64(random.IntN(2))<<60 + int64(random.IntN(4)))
	case 2:
		return value.Float(random.NormFloat64())
	case 3:
		return value.Time(random.Int64N(5) - 2)
	default:
		return value.Null
	}
}

func TestTheSorterMatchesAComparisonSort(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		keys := make([]windowspec.SortKey, 1+random.IntN(3))
		for i := range keys {
			keys[i] = windowspec.SortKey{
				Value:      expr.Input(i, "key"),
				Descending: random.IntN(2) == 0,
				NullsFirst: random.IntN(2) == 0,
			}
		}

		rows := rowLog{width: firstValueCell + len(keys)}
		columns := column.New(len(keys))
		kinds := 1 + random.IntN(5)
		for row := range []int{shortRun, 100, 4 * radixRun}[seed%3] {
			for i := range columns {
				columns[i].Append(randomValue(random, kinds))
			}
			rows.add(reorder.Row{
				Time:     random.Int64N(3),
				Position: random.Int64N(50),
				Columns:  columns,
				Index:    row,
			})
		}

		s := sorter{tiesByTime: seed%2 == 0}
		asText := kindsOf(keys, &rows, 0).AsText()
		from := random.IntN(4)
		var want []int
		for row := from; row < rows.end; row++ {
			want = append(want, row)
		}
		slices.SortStableFunc(want, func(a, b int) int {
			return cmp.Or(compareRows(keys, &rows, a, b, asText), compareTies(&rows, a, b, s.tiesByTime))
		})
		if got := s.sort(nil, keys, &rows, from, asText); !slices.Equal(got, want) {
			t.Errorf("seed %d: the orders differ", seed)
		}
	}
}

func TestFilteringABatchKeepsItsTopRowsAndFewOthers(t *testing.T) {
	const rows = 1000
	const limit = 3
	over := &windowspec.Over{
		Orders: []*windowspec.Order{{Keys: []windowspec.SortKey{{Value: expr.Input(0, "x")}}}},
		Whole:  true,
		Top:    windowspec.Top{By: windowspec.RowNumber, Limit: limit},
	}
	filter := NewTopNFilter(over, windowspec.Fixed{Slide: time.Hour, Width: time.Hour})

	// Every row of the second batch is worse than every row of the first.
	for batch := range 2 {
		in := &operator.Events{Keys: &groupkey.Batch{}, Values: column.New(1)}
		ranks := rand.New(rand.NewPCG(1, 0)).Perm(rows)
		for row, rank := range ranks {
			in.Rows = append(in.Rows, uint32(row))
			in.Times = append(in.Times, 0)
			in.Positions = append(in.Positions, int64(row))
			in.Values[0].Append(value.Int(int64(batch*rows + rank)))
		}
		in.Keys.Load(nil, rows)

		filter.Filter(in)

		for rank := range limit {
			if !slices.Contains(in.Rows, uint32(slices.Index(ranks, rank))) {
				t.Errorf("batch %d has lost the row of rank %d", batch, rank+1)
			}
		}
		if len(in.Rows) > rows/10 {
			t.Errorf("batch %d keeps %d rows", batch, len(in.Rows))
		}
	}
}

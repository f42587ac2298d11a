package column_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// randomRows returns rows of several kinds, of which a few have marks.
func randomRows(random *rand.Rand) []value.Marked {
	rows := make([]value.Marked, random.IntN(20))
	for i := range rows {
		choices := []value.Value{
			value.Null,
			value.Int(random.Int64()),
			value.FromJSONNumber("1.50"),
			value.String(strings.Repeat("x", random.IntN(5))),
		}
		rows[i].Value = choices[random.IntN(len(choices))]
		if random.IntN(10) == 0 {
			rows[i].Marks = value.Capped << random.IntN(2)
		}
	}
	return rows
}

func fill(c *column.Column, rows []value.Marked) *column.Column {
	c.Reset()
	for _, row := range rows {
		c.AppendMarked(row)
	}
	return c
}

func expectRows(t *testing.T, what string, c *column.Column, want []value.Marked) {
	t.Helper()
	var got []value.Marked
	textSize := 0
	for row := range c.Len() {
		got = append(got, c.MarkedAt(row))
		textSize += len(c.Text(row))
	}
	if !slices.Equal(got, want) || c.TextSize() != textSize {
		t.Fatalf("%s has %#v in %d bytes, want %#v", what, got, c.TextSize(), want)
	}
}

func TestCopiesAndViewsKeepValuesAndMarks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	source := column.New(1)
	target := column.New(1)
	for range 500 {
		rows := randomRows(random)
		expectRows(t, "a reused column", fill(&source[0], rows), rows)

		to := random.IntN(len(rows) + 1)
		from := random.IntN(to + 1)
		view := source[0].Slice(from, to)
		expectRows(t, "a slice", &view, rows[from:to])

		before := randomRows(random)
		fill(&target[0], before).AppendAll(view)
		expectRows(t, "a column with a slice appended", &target[0], slices.Concat(before, rows[from:to]))

		target[0].Reset()
		bytes := 0
		for row := range rows {
			bytes += column.AppendRow(target, source, row)
		}
		expectRows(t, "a copy by rows", &target[0], rows)
		if want := len(rows)*column.RowOverhead + source[0].TextSize(); bytes != want {
			t.Fatalf("the copy takes %d bytes, want %d", bytes, want)
		}
	}
}

func TestAppendCopiesTheText(t *testing.T) {
	buffer := []byte("abc")
	c := &column.New(1)[0]
	c.Append(value.String(value.Borrow(buffer)))
	buffer[0] = 'x'
	if got := c.Text(0); got != "abc" {
		t.Errorf("the row has changed to %q", got)
	}
}

func TestSliceAllLeavesEmptyColumnsEmpty(t *testing.T) {
	columns := column.New(2)
	columns[1].Append(value.Int(1))
	columns[1].Append(value.Int(2))

	views := column.SliceAll(nil, columns, 1, 2)
	expectRows(t, "the empty column", &views[0], nil)
	expectRows(t, "the other column", &views[1], []value.Marked{{Value: value.Int(2)}})
}

func TestRepairLikeFlagsOnlyRowsThatShowTheLoss(t *testing.T) {
	broken := value.FromUTF8("a\xff")
	sound := value.String("a\ufffd")
	source := fill(new(column.Column), []value.Marked{{Value: broken}, {Value: broken}, {Value: sound}})
	result := fill(new(column.Column), []value.Marked{{Value: sound}, {Value: value.String("a")}, {Value: sound}})

	result.RepairLike(source)
	expectRows(t, "the result", result, []value.Marked{{Value: broken}, {Value: value.String("a")}, {Value: sound}})
}

package reorder

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// modelRow is a row of one column of text.
type modelRow struct {
	time, position int64
	text           string
}

func newBuffer() *Buffer { return New(1, time.Minute) }

func add(b *Buffer, row modelRow) {
	columns := column.New(1)
	columns[0].Append(value.String(row.text))
	b.Add(row.time, row.position, columns, 0)
}

func pop(b *Buffer) modelRow {
	row := b.Pop()
	return modelRow{
		time:     row.Time,
		position: row.Position,
		text:     strings.Clone(row.Columns[0].Text(row.Index)),
	}
}

func popAndPutBack(b *Buffer) {
	row := b.Pop()
	columns := column.New(1)
	column.AppendRow(columns, row.Columns, row.Index)
	row.Columns = columns
	row.Index = 0
	b.PutBack(row)
}

// checkpoint returns a Buffer's changes, as Restorer.ReadSection takes them.
func checkpoint(b *Buffer) []byte {
	changes := b.AppendProgress(nil)
	for row := range b.DrainChanges {
		changes = AppendRow(changes, row, b.columns)
	}
	return changes
}

func fill(b *Buffer, migration *Migration, chain ...[]byte) error {
	restorer := NewRestorer(b)
	for _, changes := range chain {
		if err := restorer.ReadSection(changes, migration, func(Row) bool { return true }); err != nil {
			return err
		}
	}
	restorer.Finish()
	return nil
}

func restore(t *testing.T, chain [][]byte) *Buffer {
	t.Helper()
	b := newBuffer()
	if err := fill(b, nil, chain...); err != nil {
		t.Fatal(err)
	}
	return b
}

func TestRowsComeOutInOrderAcrossCheckpoints(t *testing.T) {
	for seed := range uint64(10) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { compareWithModel(t, rand.New(rand.NewPCG(seed, 0))) })
	}
}

// compareWithModel keeps the same rows in a sorted slice.
func compareWithModel(t *testing.T, random *rand.Rand) {
	b := newBuffer()
	var model []modelRow
	var chain [][]byte
	baseStart := -1 // the index in the chain of the base in progress
	lastPopped := int64(-5e6)

	for step := range 300 {
		for range random.IntN(8) {
			row := modelRow{
				time:     lastPopped + 1 + random.Int64N(20)*3e5, // a bucket is about 1e6 wide
				position: random.Int64N(3),
				text:     fmt.Sprint(step, " ", len(model)),
			}
			if random.IntN(10) == 0 { // behind rows that have left
				row.time -= random.Int64N(40) * 3e5
			}
			if random.IntN(100) == 0 {
				row.text += strings.Repeat("x", batchBytes)
			}
			add(b, row)
			model = append(model, row)
		}
		slices.SortStableFunc(model, func(x, y modelRow) int {
			return cmp.Or(cmp.Compare(x.time, y.time), cmp.Compare(x.position, y.position))
		})

		for range min(len(model), random.IntN(8)) {
			if b.Len() != len(model) || b.Earliest() != model[0].time || b.Latest() != model[len(model)-1].time {
				t.Fatalf("at step %d, there are %d rows from %d to %d", step, b.Len(), b.Earliest(), b.Latest())
			}
			if random.IntN(4) == 0 {
				popAndPutBack(b)
			}
			if got := pop(b); got != model[0] {
				t.Fatalf("at step %d, got %.20v, want %.20v", step, got, model[0])
			}
			lastPopped = model[0].time
			model = model[1:]
		}

		if baseStart < 0 && random.IntN(10) == 0 {
			b.BeginBase()
			baseStart = len(chain)
		}
		complete := baseStart >= 0 && b.SweepBase(100)
		chain = append(chain, checkpoint(b))
		if complete {
			chain = chain[baseStart:]
			baseStart = -1
		}
		if random.IntN(10) == 0 {
			b = restore(t, chain)
			baseStart = -1
		}
	}

	if waiting := slices.Collect(b.Rows); len(waiting) != len(model) {
		t.Errorf("%d rows wait, want %d", len(waiting), len(model))
	}
	for range model {
		b.Pop()
	}
	if b.Earliest() != math.MaxInt64 || b.heldBytes != 0 {
		t.Errorf("the empty buffer has a row at %d, and holds %d bytes", b.Earliest(), b.heldBytes)
	}
}

func TestACheckpointHasOnlyTheNewRowsThatStillWait(t *testing.T) {
	b := newBuffer()
	add(b, modelRow{time: 5, text: "saved"})
	checkpoint(b)
	add(b, modelRow{time: 1, text: "popped"})
	add(b, modelRow{time: 6, text: "new"})
	b.Pop()

	delta := string(checkpoint(b))
	if !strings.Contains(delta, "new") || strings.Contains(delta, "saved") || strings.Contains(delta, "popped") {
		t.Errorf("the delta is %q", delta)
	}
}

func TestRemovedRowsLeaveTheOthersInOrder(t *testing.T) {
	b := newBuffer()
	for i, second := range []int64{9, 1, 5, 1, 9, 3, 7} {
		add(b, modelRow{time: second * 1e6, text: fmt.Sprint(i % 2)})
	}
	b.Pop()

	removed := 0
	b.Remove(func(row Row) bool { return row.Columns[0].Text(row.Index) == "0" }, func(Row) { removed++ })
	if removed != 4 || b.Len() != 2 || b.Earliest() != 1e6 || b.Latest() != 3e6 {
		t.Fatalf("%d rows were removed, and %d wait from %d to %d", removed, b.Len(), b.Earliest(), b.Latest())
	}
	if got := []int64{pop(b).time, pop(b).time}; !slices.Equal(got, []int64{1e6, 3e6}) || b.heldBytes != 0 {
		t.Errorf("the rows come at %d, and leave %d bytes", got, b.heldBytes)
	}
}

func TestAMigrationMovesColumnsAndMarksNewOnes(t *testing.T) {
	before := newBuffer()
	add(before, modelRow{text: "kept"})

	after := New(2, time.Minute)
	if err := fill(after, &Migration{Columns: 1, From: []int{-1, 0}}, checkpoint(before)); err != nil {
		t.Fatal(err)
	}

	row := after.Pop()
	if added := row.Columns[0].MarkedAt(row.Index); added.Marks != value.Lacking {
		t.Errorf("the new column has %+v", added)
	}
	if got := row.Columns[1].Text(row.Index); got != "kept" {
		t.Errorf("the old column has %q", got)
	}
}

func FuzzRestore(f *testing.F) {
	b := newBuffer()
	add(b, modelRow{time: 3e6, text: "later"})
	add(b, modelRow{time: 1, text: "first"})
	first := checkpoint(b)
	b.Pop()
	add(b, modelRow{time: 2, text: "second"})
	f.Add(first, checkpoint(b))

	f.Fuzz(func(t *testing.T, first, second []byte) {
		b := newBuffer()
		if err := fill(b, nil, first, second); err != nil {
			return
		}
		b.BeginBase()
		b.SweepBase(100)
		checkpoint(b)

		previous := int64(math.MinInt64)
		for b.Len() > 0 {
			row := pop(b)
			if row.time < previous {
				t.Fatalf("a row at %d follows a row at %d", row.time, previous)
			}
			previous = row.time
		}
	})
}

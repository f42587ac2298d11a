package timesort

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/replay/spool"
)

type row struct {
	time int64
	text string
}

// addAll gives the Sorter the rows in batches of random sizes, some of which are empty.
func addAll(sorter *Sorter, rows []row, random *rand.Rand) error {
	for len(rows) > 0 {
		size := min(random.IntN(40), len(rows))
		var batch engine.PackedRows
		for _, r := range rows[:size] {
			batch.Data = append(batch.Data, r.text...)
			batch.EndRow(r.time)
		}
		rows = rows[size:]
		if err := sorter.Add(&batch); err != nil {
			return err
		}
	}
	return nil
}

// readAll also returns the most runs that were open at the end of any batch.
func readAll(t *testing.T, sorter *Sorter) (rows []row, mostOpen int) {
	t.Helper()
	merger, err := sorter.Merge()
	testbed.Must(t, err)

	var batch engine.PackedRows
	for {
		testbed.Must(t, merger.Next(&batch))
		if batch.Len() == 0 {
			return rows, mostOpen
		}
		mostOpen = max(mostOpen, len(merger.heads))
		start := 0
		for i, end := range batch.Ends {
			rows = append(rows, row{time: batch.Times[i], text: string(batch.Data[start:end])})
			start = end
		}
	}
}

// orders give the time of each row of an input.
var orders = map[string]func(i int64, random *rand.Rand) int64{
	"in order":  func(i int64, _ *rand.Rand) int64 { return i / 3 },
	"backwards": func(i int64, _ *rand.Rand) int64 { return -i / 3 },
	"all equal": func(int64, *rand.Rand) int64 { return 7 },
	"nearly":    func(i int64, random *rand.Rand) int64 { return 1000 * (i - random.Int64N(50)) },
	"parts":     func(i int64, _ *rand.Rand) int64 { return i % 700 },
	"few times": func(_ int64, random *rand.Rand) int64 { return random.Int64N(5) << 40 },
	"any time": func(_ int64, random *rand.Rand) int64 {
		return timetext.Earliest + random.Int64N(timetext.Latest-timetext.Earliest)
	},
}

func randomRows(count int, timeOf func(int64, *rand.Rand) int64, random *rand.Rand) []row {
	var rows []row
	for i := range int64(count) {
		text := fmt.Sprint(i)
		if random.IntN(10) == 0 {
			text = ""
		} else if random.IntN(1000) == 0 {
			text += strings.Repeat("x", random.IntN(3*maxReadBytes))
		}
		rows = append(rows, row{time: timeOf(i, random), text: text})
	}
	return rows
}

func TestRowsComeOutAsFromAStableSort(t *testing.T) {
	allLimits := []Limits{DefaultLimits, {RunBytes: 10_000, OpenRuns: 100}, {RunBytes: 1000, OpenRuns: 3}}
	for name, timeOf := range orders {
		for seed, count := range []int{0, 1, 2, 100, 5000} {
			for _, limits := range allLimits {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				rows := randomRows(count, timeOf, random)
				sorter := New(limits)
				testbed.Must(t, addAll(sorter, rows, random))
				got, mostOpen := readAll(t, sorter)
				sorter.Close()

				slices.SortStableFunc(rows, func(a, b row) int { return cmp.Compare(a.time, b.time) })
				if !slices.Equal(got, rows) {
					t.Errorf("%d rows, %s, with %+v: the %d that came out differ", count, name, limits, len(got))
				}
				if mostOpen > limits.OpenRuns {
					t.Errorf("%d rows, %s, with %+v: %d runs were open", count, name, limits, mostOpen)
				}
			}
		}
	}
}

func TestRowsNearlyInOrderNeedFewOpenRunsAndNoFurtherPass(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	sorter := New(Limits{RunBytes: 4000, OpenRuns: 4})
	defer sorter.Close()
	testbed.Must(t, addAll(sorter, randomRows(10_000, orders["nearly"], random), random))

	file := sorter.file
	_, mostOpen := readAll(t, sorter)
	if runs := len(sorter.writer.runs); runs < 40 || mostOpen > 4 || sorter.file != file {
		t.Errorf("%d of %d runs were open, or the runs were written again", mostOpen, runs)
	}
}

func TestOnlyASecondRunNeedsTheTemporaryFolder(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	random := rand.New(rand.NewPCG(1, 0))
	rows := randomRows(500, orders["parts"], random)

	roomy := New(DefaultLimits)
	defer roomy.Close()
	testbed.Must(t, addAll(roomy, rows, random))
	if got, _ := readAll(t, roomy); len(got) != len(rows) {
		t.Errorf("%d rows came out", len(got))
	}

	tight := New(Limits{RunBytes: 1000, OpenRuns: 2})
	defer tight.Close()
	err := addAll(tight, rows, random)
	if _, ok := errors.AsType[*spool.Error](err); !ok {
		t.Errorf("got %v", err)
	}
}

package parquet_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/parquet"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var flatColumns = []string{
	"small", "word", "long", "bytes", "millis", "micros", "nanos", "local", "pair.leaf", "pair.list.1", "lacked",
}

// flatRow gives the text of the flatColumns by the rule in write.py.
func flatRow(row int) []string {
	number := strconv.Itoa(row)
	if row >= 1200 && row%3 == 0 {
		return append(slices.Repeat([]string{"NULL"}, 8), number, number, "NULL")
	}

	data := "ok"
	if row == 600 {
		data = "ff"
	}
	long := strings.Repeat(string("xyz"[row%3]), 20_000)
	instant := time.Unix(int64(row), 0).UTC().Format(time.RFC3339)
	local := time.Unix(int64(row)-3600, 0).UTC().Format(time.RFC3339)
	return []string{number, fmt.Sprint("é", row%7), long, data, instant, instant, instant, local, number, number, "NULL"}
}

func open(t *testing.T, name string, columns ...string) *parquet.Reader {
	t.Helper()
	var paths []format.Path
	for _, column := range columns {
		paths = append(paths, pathOf(column))
	}
	reader, err := parquet.Open(bytes.NewReader(testFile(t, name)), paths, time.FixedZone("", 3600))
	testbed.Must(t, err)
	return reader
}

func textOf(v value.Value) string {
	if v.IsNull() {
		return "NULL"
	}
	return v.String()
}

func TestColumnsStayInStepAcrossPagesAndWithinTheLimitOnText(t *testing.T) {
	reader := open(t, "flat", flatColumns...)
	count := 0
	for atEnd := false; !atEnd; {
		rows, err := reader.Read()
		atEnd = errors.Is(err, io.EOF)
		if !atEnd {
			testbed.Must(t, err)
		}
		if size := rows.Columns[2].TextSize(); size > 2*format.MaxRowsText {
			t.Fatalf("one read gave %d bytes of text", size)
		}

		for row := range rows.Len() {
			for i, want := range flatRow(count) {
				if got := textOf(rows.Columns[i].At(row)); got != want {
					t.Fatalf("%s is %.40q in row %d, want %.40q", flatColumns[i], got, count, want)
				}
			}
			count++
		}
	}
	if count != 1500 {
		t.Errorf("got %d rows", count)
	}
}

func TestAPathIntoAListIsSeenOnlyOnceItHasAValue(t *testing.T) {
	columns := []string{"word", "pair.list.1", "pair.list.2", "word.length"}
	reader := open(t, "flat", columns...)
	_, err := reader.Read()
	testbed.Must(t, err)
	for i, want := range []bool{true, true, false, false} {
		if reader.HasSeen(i) != want {
			t.Errorf("HasSeen of %s is not %v", columns[i], want)
		}
	}
}

func TestARowIsFoundWholeInAnyRowGroup(t *testing.T) {
	for _, numbers := range [][]int{{1, 2, 2, 3, 700, 1100, 1101, 1500}, {1203}} {
		finder := open(t, "nested_v1", "id").NewRowFinder()
		for _, number := range numbers {
			got, err := finder.Find(int64(number))
			testbed.Must(t, err)
			if want := fmt.Sprintf(`{"id":%d,"items":%s}`, number-1, itemsOf(number-1)); string(got) != want {
				t.Errorf("row %d is %s, want %s", number, got, want)
			}
		}
		if _, err := finder.Find(1501); err == nil {
			t.Error("found a row beyond the last")
		}
	}
}

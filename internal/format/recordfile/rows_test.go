package recordfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/format"
)

func TestRowsGoOnAfterABadOneAndKeepTheirLines(t *testing.T) {
	const many = 3000 // several batches
	file := "{\"a\":{\"b\":0}}\n\n{oops}\n" + strings.Repeat("{\"a\":{\"b\":1},\"c\":null}\n", many)
	paths := []format.Path{{{Name: "a"}, {Name: "b"}}, {{Name: "c"}}, {{Name: "d"}}}
	reader, err := OpenRows(strings.NewReader(file), paths, nil)

	var got []string
	for err == nil {
		var rows *format.Rows
		rows, err = reader.Read()
		for row, line := range rows.Places {
			got = append(got, fmt.Sprint(line, ":", rows.Columns[0].At(row)))
		}
		if bad, isBad := errors.AsType[*format.BadRow](err); isBad {
			got = append(got, fmt.Sprint(bad.Line, ":", bad.Text))
			err = nil
		}
	}

	want := []string{"1:0", "3:{oops}"}
	for i := range many {
		want = append(want, fmt.Sprint(4+i, ":1"))
	}
	if !slices.Equal(got, want) || !errors.Is(err, io.EOF) {
		t.Errorf("got %d rows, %.100s, and %v", len(got), fmt.Sprint(got), err)
	}
	if !reader.Has(1) || reader.Has(2) || !slices.Equal(reader.Names(), []string{"a", "a.b", "c"}) {
		t.Errorf("it has %t and %t, of %s", reader.Has(1), reader.Has(2), reader.Names())
	}
}

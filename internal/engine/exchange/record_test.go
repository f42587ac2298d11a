package exchange

import (
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

var newFixture = flag.Bool("new-fixture", false, "write the fixture of the marked record, unless there is one")

// The fixtures of internal/engine have records of version 1.
func TestARecordWithMarksStillReads(t *testing.T) {
	const path = "testdata/v2-marked.record"
	shape := Shape{Sources: 1, Columns: []string{"value n"}}
	want := []value.Marked{{Value: value.String("x")}, {Value: value.Int(7), Marks: value.Capped}, {Marks: value.Lacking}, {Value: value.Int(8)}}
	written := func(values []value.Marked) []byte {
		builder := column.NewBuilder(shape.names())
		for i, v := range values {
			builder.Columns[timeColumn].Append(value.Time(int64(i)))
			builder.Columns[originColumn].Append(value.Int(int64(i)))
			builder.Columns[ownColumns].AppendMarked(v)
		}
		return encode([]sourceTime{{0, Time{2, 1}}}, builder, 0)
	}
	if plain, marked := written(want[:1])[0], written(want)[0]; plain != recordVersion || marked != markedVersion {
		t.Errorf("a record has version %d, and with marks %d", plain, marked)
	}
	stored, err := os.ReadFile(path)
	if err != nil && *newFixture {
		stored = written(want)
		err = os.WriteFile(path, stored, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range [][]byte{stored, written(want)} {
		m, err := decode(record, shape)
		var got []value.Marked
		for row := range m.rows {
			got = append(got, m.columns[ownColumns].MarkedAt(row))
		}
		if err != nil || !slices.Equal(got, want) || m.times[0].Time != (Time{2, 1}) {
			t.Errorf("read %v, %v, %v", got, m.times, err)
		}
	}
}

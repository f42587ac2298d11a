package column_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

func unmarked(values ...value.Value) (rows []value.Marked) {
	for _, v := range values {
		rows = append(rows, value.Marked{Value: v})
	}
	return rows
}

func TestAColumnOfOneTypeIsAPlainArray(t *testing.T) {
	for _, test := range []struct {
		v              value.Value
		dataType, rows string
	}{
		{value.Null, "null", "[(null) (null)]"},
		{value.Bool(true), "bool", "[true (null)]"},
		{value.Int(-3), "int64", "[-3 (null)]"},
		{value.Float(0.5), "float64", "[0.5 (null)]"},
		{value.String("é"), "utf8", `["é" (null)]`},
		{value.Time(7), "timestamp[us, tz=UTC]", "[7 (null)]"},
		{value.Interval(7), "duration[us]", "[7 (null)]"},
	} {
		got := fill(new(column.Column), unmarked(test.v, value.Null)).Array()
		if got.DataType().String() != test.dataType || got.String() != test.rows {
			t.Errorf("%#v gives %s %s, want %s %s", test.v, got.DataType(), got, test.dataType, test.rows)
		}
	}
}

func TestACharacterSplitBetweenRowsIsNotText(t *testing.T) {
	c := fill(new(column.Column), unmarked(value.String("é"[:1]), value.String("é"[1:])))
	if got := c.DataType(); got != column.MixedType {
		t.Errorf("the column has the type %s", got)
	}
}

func TestAnArraySharesTheColumnsBuffers(t *testing.T) {
	c := fill(new(column.Column), unmarked(value.Int(1)))
	if shared := c.Array().(*array.Int64).Values(); &shared[0] != &c.AllBits()[0] {
		t.Error("the numbers were copied")
	}

	_, text := fill(c, unmarked(value.String("a"))).AllText()
	if shared := c.Array().(*array.String).ValueBytes(); &shared[0] != &text[0] {
		t.Error("the text was copied")
	}
}

func TestABatchSurvivesArrowsOwnWriterAndReader(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 0))
	for range 300 {
		rows := append(typedRows(random), value.Marked{})
		from := random.IntN(len(rows))
		to := max(from+1, len(rows)-random.IntN(2))
		batch := column.Batch{fill(new(column.Column), rows).Slice(from, to), {}}

		var stream bytes.Buffer
		writer := ipc.NewWriter(&stream, ipc.WithSchema(batch.Schema()))
		if err := errors.Join(writer.Write(batch), writer.Close()); err != nil {
			t.Fatal(err)
		}
		reader, err := ipc.NewReader(&stream)
		if err != nil || !reader.Next() {
			t.Fatalf("the stream has no batch: %v", err)
		}
		if back := reader.RecordBatch(); !array.RecordEqual(back, batch) {
			t.Fatalf("%v came back as %v", batch, back)
		}

		mixed, err := column.FromArray(batch[0].MixedArray())
		if err != nil {
			t.Fatal(err)
		}
		expectRows(t, "the mixed array", &mixed, rows[from:to])
	}
}

func TestOnlyAMixedArrayIsTakenBack(t *testing.T) {
	if _, err := column.FromArray(fill(new(column.Column), unmarked(value.Int(1))).Array()); err == nil {
		t.Error("an array of integers was taken")
	}
}

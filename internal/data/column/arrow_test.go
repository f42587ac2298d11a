package column_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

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

func TestArraysShareTheColumnsBuffersBothWays(t *testing.T) {
	c := fill(new(column.Column), unmarked(value.Int(1)))
	back, err := column.FromArray(c.Array())
	if err != nil || &back.AllBits()[0] != &c.AllBits()[0] {
		t.Errorf("the numbers were copied, with the error %v", err)
	}

	_, text := fill(c, unmarked(value.String("a"))).AllText()
	back, err = column.FromArray(c.Array())
	if _, shared := back.AllText(); err != nil || &shared[0] != &text[0] {
		t.Errorf("the text was copied, with the error %v", err)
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
		back, err := column.FromRecord(reader.RecordBatch())
		if err != nil {
			t.Fatal(err)
		}
		expectRows(t, "the column", &back[0], rows[from:to])
		expectRows(t, "the column with no rows", &back[1], make([]value.Marked, to-from))
	}
}

func TestForeignArraysFollowTheRulesOfValues(t *testing.T) {
	words := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	for _, test := range []struct {
		dataType arrow.DataType
		rows     string
		want     []value.Marked
	}{
		{arrow.PrimitiveTypes.Int16, `[-2, null]`, unmarked(value.Int(-2), value.Null)},
		{arrow.PrimitiveTypes.Uint64, `["9223372036854775808"]`, unmarked(value.FromJSONNumber("9223372036854775808"))},
		{arrow.PrimitiveTypes.Float64, `[1, "NaN"]`, unmarked(value.Float(1), value.Null)},
		{arrow.FixedWidthTypes.Timestamp_ns, `[1999, -1]`, unmarked(value.Time(1), value.Time(-1))},
		{arrow.FixedWidthTypes.Timestamp_s, `[2, 1000000000000000]`, unmarked(value.Time(2e6), value.Null)},
		{arrow.FixedWidthTypes.Date32, `["1970-01-02"]`, unmarked(value.Time(86400e6))},
		{&arrow.Decimal128Type{Precision: 5, Scale: 2}, `["1.50"]`, unmarked(value.FromJSONNumber("1.50"))},
		{arrow.BinaryTypes.Binary, `["/w=="]`, unmarked(value.FromBytes("\xff"))},
		{words, `["a", null, "a"]`, unmarked(value.String("a"), value.Null, value.String("a"))},
	} {
		values, _, err := array.FromJSON(memory.DefaultAllocator, test.dataType, strings.NewReader(test.rows))
		if err != nil {
			t.Fatal(err)
		}
		c, err := column.FromArray(values)
		if err != nil {
			t.Fatal(err)
		}
		expectRows(t, test.dataType.String(), &c, test.want)
	}

	lists := array.MakeArrayOfNull(memory.DefaultAllocator, arrow.ListOf(arrow.PrimitiveTypes.Int8), 1)
	if _, err := column.FromArray(lists); err == nil {
		t.Error("a list was taken")
	}
}

package formattest

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// oddValues has the values at the edges of each kind.
var oddValues = []value.Value{
	value.Null, value.KeptNull, value.Bool(true), value.Bool(false),
	value.Int(0), value.Int(1<<53 + 1), value.Int(math.MinInt64),
	value.Float(0), value.Float(math.Copysign(0, -1)), value.Float(3), value.Float(1e-7), value.Float(1 << 60),
	value.Float(1e22), value.FromJSONNumber("1.50"), value.FromJSONNumber("-0"), value.FromJSONNumber("1e2"),
	value.FromJSONNumber("9223372036854775809"), value.FromJSONNumber("0.1234567890123456789012"),
	value.String(""), value.String("12"), value.String("2026-01-02T03:04:05Z"), value.String("a\"\\\n\x01é"),
	value.String("\xff"), value.String("\xed\xa0\x80"), value.FromBytes("\xff\x00"),
	value.Time(timetext.Earliest), value.Time(timetext.Latest), value.Time(-1),
	value.Interval(0), value.Interval(-2e6), value.Interval(math.MaxInt64),
	value.JSON(`[]`), value.JSON(`[1,null]`), value.JSON(`["a"]`), value.JSON(`{}`), value.JSON(`{"a":"b"}`),
}

// randomColumns describes the columns of RandomResults. Each has a type, and a maker of values of that type.
var randomColumns = []struct {
	format.Member
	usual func(*rand.Rand) value.Value
}{
	{Member("n", format.TypeOf(value.KindInt)), func(r *rand.Rand) value.Value {
		return value.Int(int64(r.Uint64()) >> r.IntN(64))
	}},
	{Member("x", format.TypeOf(value.KindFloat)), func(r *rand.Rand) value.Value { return value.Float(r.NormFloat64()) }},
	{Member("exact", &format.Type{Kind: value.KindFloat, Decimal: true}), func(r *rand.Rand) value.Value {
		return value.Int(r.Int64N(1e6))
	}},
	{Member("ok", format.TypeOf(value.KindBool)), func(r *rand.Rand) value.Value { return value.Bool(r.IntN(2) == 0) }},
	{Member("s", format.TypeOf(value.KindString)), func(r *rand.Rand) value.Value {
		return value.String(fmt.Sprint("user-", r.IntN(1000)))
	}},
	{Member("t", format.TypeOf(value.KindTime)), func(r *rand.Rand) value.Value { return value.Time(randomTime(r)) }},
	{Member("d", format.TypeOf(value.KindInterval)), func(r *rand.Rand) value.Value {
		return value.Interval(r.Int64N(1e9))
	}},
	{Member("ns", format.ArrayOf(format.TypeOf(value.KindInt))), func(r *rand.Rand) value.Value {
		return value.JSON(fmt.Sprintf("[%d,2]", r.IntN(1000)))
	}},
	{Member("", format.TypeOf(value.KindString)), func(*rand.Rand) value.Value {
		return value.JSON(`{"n":"hidden", "\u0061": { "b" : [1, " "] }}`)
	}},
}

func randomTime(r *rand.Rand) int64 { return 1.8e15 + r.Int64N(2*timetext.Day)/1000*1000 }

// RandomResultType returns the type of RandomResults.
func RandomResultType() *format.Type {
	t := format.ObjectOf()
	for _, c := range randomColumns {
		member := c.Member
		if member.Name == "" {
			member.Name = "a"
		}
		t.Members = append(t.Members, member)
	}
	t.Members = append(t.Members,
		Member("window", format.WindowType),
		Member("_id", format.TypeOf(value.KindString)),
		Member("_timestamp", format.TypeOf(value.KindTime)),
		Member("_pane", format.PaneType),
		Member(format.CappedName, format.CappedType),
	)
	return t
}

// RandomResults returns a batch in which most results fit RandomResultType. With some seeds, all do.
func RandomResults(seed uint64) *format.Results {
	const rows = 40
	r := rand.New(rand.NewPCG(seed, 0))
	oddShare := []float64{0, 0.1}[r.IntN(2)]
	var names []string
	columns := column.New(len(randomColumns))
	for i, described := range randomColumns {
		c := &columns[i]
		for row := range rows {
			if r.Float64() >= oddShare {
				c.Append(described.usual(r))
				continue
			}
			c.Append(oddValues[r.IntN(len(oddValues))])
			c.Mark(row, []value.Marks{0, 0, value.Capped}[r.IntN(3)])
		}
		names = append(names, described.Name)
	}

	results := format.NewResults(names)
	results.Columns = columns
	stamp := format.Stamp{HasWindow: r.IntN(2) == 0, HasID: r.IntN(2) == 0}
	hasPanes := r.IntN(2) == 0
	for row := r.IntN(3); row < rows; row += 1 + r.IntN(2) {
		stamp.Start = randomTime(r)
		stamp.End = randomTime(r)
		if r.Float64() < oddShare {
			stamp.End = timetext.Latest + 1
		}
		stamp.Time = stamp.End - 1
		stamp.ID = randomID(r)
		results.Add(row, &stamp)
		if hasPanes {
			results.AddPane(randomPane(r))
		}
	}
	return results
}

func randomID(r *rand.Rand) (id format.ID) {
	for i := range id {
		id[i] = byte(r.Uint32())
	}
	return id
}

func randomPane(r *rand.Rand) format.Pane {
	pane := format.Pane{Index: r.Uint64N(3), Timing: []string{"", "late"}[r.IntN(2)], Retraction: r.IntN(8) == 0}
	for range r.IntN(3) {
		pane.Replaces = append(pane.Replaces, randomID(r))
	}
	return pane
}

// ExpectSameAsFromJSON checks that an encoder of RandomResultType gives the same records and errors for typed
// columns as for the JSON of the same results.
func ExpectSameAsFromJSON(t *testing.T, e format.Encoder) {
	t.Helper()
	for seed := range uint64(150) {
		results := RandomResults(seed)
		var records format.Records
		e.Encode(&records, results)
		for i := range results.Len() {
			object := results.Object(i)
			want, wantErr := Encode(e, object.JSON())
			got, err := records.At(i)
			if !bytes.Equal(got, want) || (got == nil) != (want == nil) || fmt.Sprint(err) != fmt.Sprint(wantErr) {
				t.Fatalf("seed %d: %s gives %q, %v; want %q, %v", seed, object.JSON(), got, err, want, wantErr)
			}
		}
	}
}

// BenchmarkEncoder measures an encoder of RandomResultType on results that fit the type, and have no whole record.
func BenchmarkEncoder(b *testing.B, e format.Encoder) {
	results := RandomResults(0)
	for seed := uint64(1); results.Columns[0].HasMarks() || len(results.Starts) == 0 || len(results.IDs) == 0; seed++ {
		results = RandomResults(seed)
	}
	wholeRecords := &results.Columns[len(results.Columns)-1]
	wholeRecords.Reset()
	wholeRecords.AppendRepeated(value.Null, results.Columns[0].Len())

	var records format.Records
	b.ReportAllocs()
	for b.Loop() {
		records.Reset()
		e.Encode(&records, results)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*results.Len()), "ns/result")
}

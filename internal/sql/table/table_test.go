package table

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

func TestKeysCompareAsGroupKeys(t *testing.T) {
	table := newTable("p.jsonl", "sku", "name")
	load(t, table, lines(`{"sku":7,"name":1}`, `{"sku":"007","name":2}`, `{"sku":"","name":3}`, `{"name":4}`,
		`{"sku":null,"name":5}`, `{"sku":"\ufffd","name":6}`, "{\"sku\":\"\xff\",\"name\":7}", `{"sku":8}`)...)

	lost := event{key: []value.Value{value.FromUTF8("\xfe")}}
	expect(t, table, "1 1 none 2 3 none none null", eventAt(0, `7`), eventAt(0, `"7"`), eventAt(0, `7.0`),
		eventAt(0, `"007"`), eventAt(0, `""`), eventAt(0, `null`), lost, eventAt(0, `8`))

	stats := table.Stats()
	if stats.Rows != 5 || stats.Unkeyed != 3 || stats.Lookups != 6 || stats.Misses != 1 || stats.NullKeys != 2 {
		t.Errorf("the statistics are %+v", stats)
	}
}

func TestNoPartOfAKeyMayBeNull(t *testing.T) {
	table := newTable("p.jsonl", "a b", "x")
	load(t, table, lines(`{"a":1,"x":1}`, `{"a":1,"x":2}`, `{"a":1,"b":23,"x":3}`, `{"a":12,"b":3,"x":4}`)...)
	expect(t, table, "none 3 4", eventAt(0, `1`, `null`), eventAt(0, `1`, `23`), eventAt(0, `12`, `"3"`))
}

func TestKeysAndColumnsMayBeComputed(t *testing.T) {
	table := newTable("users", "_key", "name")
	table.Keys[0], _ = expr.Call("lower", table.Keys[0])
	table.Columns[0], _ = expr.Call("upper", table.Columns[0])
	load(t, table, recordAt(1, "Ann", `{"name":"a"}`), recordAt(2, "ANN", `{"name":"b"}`), recordAt(3, "ANN", ""))
	expect(t, table, `"A" "B" "A"`, eventAt(1, `"ann"`), eventAt(2, `"ann"`), eventAt(3, `"ann"`))
}

func TestSpellingsLeaveOutTheName(t *testing.T) {
	at := expr.Input(0, "_time")
	keys := []*expr.Expr{expr.Input(1, "item")}
	file := newTable("p.csv", "sku", "price")
	topic := newTable("plans", "_key", "plan")
	topic.Label = "u"

	got := fmt.Sprint(file.Column(0, nil, keys), file.Matched(nil, keys), topic.Column(0, at, keys))
	want := "LOOKUP(price BY sku)(item) MATCHED(BY sku)(item) LOOKUP(plan IN 'u' BY _key)(item, _time)"
	if got != want {
		t.Errorf("the spellings are %s, want %s", got, want)
	}
}

func TestARepeatedKeyIsRefusedWithBothPlaces(t *testing.T) {
	const rows = 2*chunkRows + 10
	fields := column.New(2)
	var places []int64
	for i := range int64(rows) {
		fields[0].Append(value.Int(i % (rows - 1)))
		fields[1].Append(value.String("eu"))
		places = append(places, 2*i+5)
	}
	fields[0].Set(rows-1, value.KindInt, chunkRows+1)

	l := newTable("p.parquet", "sku region", "").NewLoader(format.Input{}, 0)
	l.PlaceUnit = "row"
	err := l.AddColumns(fields, rows, places)
	want := `the table p.parquet has two rows with one key: row 2055 and row 4119 both have sku, region = 1025, "eu"`
	if _, ok := errors.AsType[*DuplicateError](err); !ok || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("the error is %v", err)
	}
}

func TestNothingIsSeenBeforeItIsPublished(t *testing.T) {
	table := newTable("p.jsonl", "k", "x")
	first := table.NewLoader(format.Input{}, 0)
	add(t, first, lines(`{"k":1,"x":1}`)...)
	expect(t, table, "function_failed", eventAt(0, `1`))
	if stats := table.Stats(); stats.Loaded || stats.Lookups > 0 {
		t.Errorf("the statistics are %+v", stats)
	}

	first.Publish()
	second := table.NewLoader(format.Input{}, 0)
	add(t, second, lines(`{"k":2,"x":2}`)...)
	expect(t, table, "1 none", eventAt(0, `1`), eventAt(0, `2`))
	second.Publish()
	expect(t, table, "none 2", eventAt(0, `1`), eventAt(0, `2`))
}

func TestWhetherAnEventWithNoTimeMatchesIsUnknown(t *testing.T) {
	table := newTable("plans", "_key", "x")
	load(t, table, recordAt(1, "a", `{"x":1}`))

	r := newReader(table)
	rows := r.read(eventAt(forever, `"a"`), eventAt(1, `"b"`)) // no time is so late, so value.Time gives NULL
	matched := r.matched.Eval(r.inputs, 2)
	if rows[0] != noMatch || !matched.At(0).IsNull() || matched.At(1) != value.Bool(false) || table.Stats().Lookups != 1 {
		t.Errorf("the events find %v, and match as %v and %v", rows, matched.At(0), matched.At(1))
	}
}

func TestLargeRowsCutTheBatch(t *testing.T) {
	table := newTable("p.jsonl", "k", "x")
	load(t, table, lines(`{"k":1,"x":"`+strings.Repeat("x", 1<<20)+`"}`)...)

	r := newReader(table)
	r.load(slices.Repeat([]event{eventAt(0, `1`)}, 100))
	r.scope.Begin(100)
	values := r.columns.Eval(r.inputs, 100)[0]
	if rows := r.scope.Rows(); rows != 16 || values.Len() != 100 || len(values.Text(rows-1)) != 1<<20 {
		t.Errorf("the batch has %d rows, and its column %d", rows, values.Len())
	}
}

// Every version has two equal columns, which only grow. They must be so for readers while versions are added, trimmed
// and swapped for others.
func TestReadersSeeWholeVersionsWhileTheTableChanges(t *testing.T) {
	for _, key := range []string{"_key", "k"} {
		table := newTable("t", key, "x y")
		round := func(n int64) (records []record.Record) {
			for k := range 20 {
				records = append(records, recordAt(n, fmt.Sprint(k), fmt.Sprintf(`{"k":%d,"x":%d,"y":%d}`, k, n, n)))
			}
			return records
		}
		l := load(t, table, round(100)...)

		done := make(chan struct{})
		var readers sync.WaitGroup
		for range 2 {
			readers.Go(func() { readUntil(t, table, done) })
		}
		for n := int64(101); n < 250; n++ {
			add(t, l, round(n)...)
			l.Trim(n - 3)
			if n%50 == 0 {
				l = load(t, table, round(n)...)
			}
		}
		close(done)
		readers.Wait()
		expect(t, table, "249,249", eventAt(1000, `3`))
	}
}

func readUntil(t *testing.T, table *Table, done <-chan struct{}) {
	r := newReader(table)
	latest := ""
	for {
		rows := r.read(eventAt(1000, `0`), eventAt(1000, `19`))
		x, y, _ := strings.Cut(rows[0], ",")
		if x != y || x < latest || rows[1] != rows[0] || table.Stats().Rows != 20 {
			t.Errorf("after %s, a batch finds %v", latest, rows)
			return
		}
		latest = x

		select {
		case <-done:
			return
		default:
		}
	}
}

func TestATableKnowsWhichFieldsHaveHadAValue(t *testing.T) {
	table := newTable("plans", "_key", "x y")
	l := load(t, table, recordAt(1, "a", `{"x":1,"y":null}`), recordAt(1, "b", `{}`))
	if !table.HasHad(1) || table.HasHad(2) {
		t.Errorf("x and y have had a value: %t and %t", table.HasHad(1), table.HasHad(2))
	}
	add(t, l, recordAt(2, "a", `{"y":1}`))
	if !table.HasHad(2) {
		t.Error("y has had no value")
	}
}

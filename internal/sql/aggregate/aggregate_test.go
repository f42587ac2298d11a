package aggregate_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

func TestMixedValuesGiveTheSameResultInAnyOrder(t *testing.T) {
	type values = []value.Value
	text := value.String
	number := value.ParseNumber
	nines := strings.Repeat("9", 38)
	cells := values{text("9"), text("10"), value.Formatted("1,50", ','), value.Formatted("1.200", ',')}
	for _, c := range []struct {
		spec   aggregate.Spec
		values values
		want   string
	}{
		{spec("sum", inputX), values{number("0.1"), text("0.2"), text("x"), value.Bool(true)}, "1.3"},
		{spec("sum", inputX), values{value.Int(math.MaxInt64), value.Int(math.MaxInt64)}, "18446744073709551614"},
		{spec("sum", inputX), values{number(nines), number(nines)}, "2e+38"},
		{spec("sum", inputX), values{text("x")}, "null"},
		{spec("avg", inputX), values{value.Int(1), text("x"), text("2")}, "1.5"},
		{spec("max", inputX), values{text("9"), text("10")}, `"10"`},
		{spec("max", inputX), values{text("9"), text("10"), text("1x")}, `"9"`},
		{spec("max", inputX), values{text("9"), value.Int(10), text("x")}, "10"},
		{spec("max", inputX), values{value.Int(1), number("1.0")}, "1"},
		{
			spec("min", inputX),
			values{text("2026-03-01T10:00:00Z"), text("2026-03-01T10:30:00+01:00")},
			`"2026-03-01T10:30:00+01:00"`,
		},
		{spec("first", inputX), values{value.Null, text(nines), text("b")}, `"` + nines + `"`},
		{spec("bool_and", inputX), values{text("true"), text("maybe")}, "true"},
		{spec("median", inputX), values{text("9"), value.Int(10), text("x"), value.Time(5)}, "9.5"},
		{spec("median", inputX), values{value.Time(0), text("1970-01-01T00:00:04Z")}, `"1970-01-01T00:00:02Z"`},
		{spec("quantile_cont", inputX, expr.Constant(value.JSON("[0,-0.25]"))), values{text("1"), text("5")}, "[1,4]"},
		{ // DuckDB's last digit
			spec("quantile_cont", inputX, constant("0.79")),
			values{value.Int(39260), value.Int(77570)},
			"69524.90000000001",
		},
		{spec("mode", inputX), values{text("a"), number("1.0"), value.Int(1)}, "1.0"},
		{spec("histogram", inputX), values{text("10"), value.Int(9), number("9.0")}, `{"9":2,"10":1}`},
		{spec("histogram", inputX), values{text("9"), text("10"), text(`"`)}, `{"\"":1,"10":1,"9":1}`},
		{spec("median", inputX), cells, "9.5"},
		{spec("histogram", inputX), cells, `{"1,50":1,"9":1,"10":1,"1.200":1}`},
		{byOwnValue(spec("mode", inputX), ascending), cells, `"1,50"`},
		{byOwnValue(spec("mode", inputX), descending), cells, `"1.200"`},
		{byOwnValue(spec("array_agg", inputX), ascending), cells, `["1,50","9","10","1.200"]`},
		{spec("histogram", inputX), values{value.JSON("[10]"), value.JSON("[9]")}, `{"[9]":1,"[10]":1}`},
		{spec("count_if", inputX), values{text("maybe")}, "null"},
		{distinctSpec("count"), values{value.Int(1), number("1.0"), text("1"), text("1.0")}, "2"},
		{distinctSpec("array_agg"), values{text("null"), value.KeptNull, value.KeptNull}, `["null",null]`},
	} {
		for seed := range uint64(20) {
			d := scattered(t, rand.New(rand.NewPCG(seed, 0)), c.spec, eventsOf(c.values...))
			if got := toJSON(d.results(0)[0].Value); got != c.want {
				t.Fatalf("with seed %d, %s of %q is %s, want %s", seed, c.spec, c.values, got, c.want)
			}
		}
	}
}

func TestResultsByColumnAreThoseOfEachSlot(t *testing.T) {
	second := value.Int(1000).In(value.InMilliseconds, new([]byte))
	terms := []value.Value{value.Int(3), value.Int(-7), value.Null, value.Int(math.MaxInt64), value.Float(0.5), second}
	slots := []uint32{2, 0, 3}
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		d := newDriver(spec("count"), spec("sum", inputX), spec("last", inputX))
		for range random.IntN(6) {
			marks := []value.Marks{value.Capped, 0, 0, 0}[seed%4]
			d.addMarked(random.Uint32N(testSlots), marks, event{x: terms[random.IntN(len(terms))]})
		}

		columns := column.New(len(d.specs))
		d.AppendResults(columns, 1)
		d.AppendAllResults(columns, slots)
		for row, slot := range append([]uint32{1}, slots...) {
			for i, want := range d.results(slot) {
				if got := columns[i].MarkedAt(row); got != want {
					t.Fatalf("with seed %d, %s is %#v in slot %d, want %#v", seed, d.specs[i], got, slot, want)
				}
			}
		}

		d.ClearAll(slots)
		for _, slot := range slots {
			if got := d.results(slot); !slices.Equal(got, []value.Marked{{Value: value.Int(0)}, {}, {}}) {
				t.Fatalf("with seed %d, a cleared slot gives %#v", seed, got)
			}
		}
	}
}

func TestALengthOfTimeKeepsItsUnitThroughACheckpoint(t *testing.T) {
	millis := func(n int64) value.Value { return value.Int(n).In(value.InMilliseconds, new([]byte)) }
	d := newDriver(
		spec("sum", inputX),
		spec("avg", inputX),
		spec("stddev", inputX),
		spec("approx_quantile", inputX, expr.Constant(value.Float(0.5))),
	)
	d.add(0, eventsOf(millis(1000), millis(3000))...)

	for i, result := range d.restored(t).results(0) {
		if result.Unit() != value.InMilliseconds {
			t.Errorf("%s gives %#v", d.specs[i], result)
		}
	}
}

func TestAFilterLeavesRowsOut(t *testing.T) {
	d := newDriver(mustSpec(aggregate.NewSpec("sum", false, []*expr.Expr{inputX}, inputY)))
	d.add(0,
		event{x: value.Int(1), y: value.Bool(true)},
		event{x: value.Int(2), y: value.Bool(false)},
		event{x: value.Int(4), y: value.Null},
		event{x: value.Null, y: value.Bool(true)},
		event{x: value.Int(8), y: value.String("true")},
	)
	d.add(0, // a batch with only booleans and NULLs
		event{x: value.Int(16), y: value.Bool(false)},
		event{x: value.Null, y: value.Bool(true)},
		event{x: value.Int(32), y: value.Bool(true)},
		event{x: value.Int(64), y: value.Null},
	)
	if got := d.results(0)[0].Value; got != value.Int(41) {
		t.Errorf("the sum is %v, want 41", got)
	}
}

// randomTexts returns events whose x is one of 60 texts, some of them longer than a digest.
func randomTexts(random *rand.Rand) []event {
	events := randomEvents(random, random.IntN(150))
	for i := range events {
		letter := string(rune('a' + random.IntN(20)))
		events[i].x = value.String(strings.Repeat(letter, 1+15*random.IntN(3)))
	}
	return events
}

func TestACappedArrayKeepsItsFirstValues(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		events := randomTexts(random)
		all := inOrder(events)
		s := spec("array_agg", inputX)
		if seed%2 == 0 {
			all = distinct(all)
			s = distinctSpec("array_agg")
		}
		s = withCap(s, 1+random.IntN(80), 31+random.IntN(1000))

		kept := 0
		bytes := 0
		for _, e := range all {
			bytes += len(e.x.Text)
			if kept == s.Cap.Values || bytes > s.Cap.Bytes {
				break
			}
			kept++
		}
		want := value.Marked{Value: arrayOf(all[:kept])}
		if kept < len(all) {
			want.Marks = value.Capped
		}

		d := scattered(t, random, s, events)
		if got := d.results(0)[0]; got != want {
			t.Fatalf("with seed %d and %+v, %s is %#v, want %#v", seed, s.Cap, s, got, want)
		}
	}
}

func TestADistinctCountIsExactUpToItsCap(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		events := randomTexts(random)
		s := withCap(distinctSpec("count"), 1+random.IntN(80), random.IntN(1000))

		count := len(distinct(events))
		want := value.Marked{Value: value.Int(int64(min(count, s.Cap.Values)))}
		if count > s.Cap.Values {
			want.Marks = value.Capped
		}

		d := scattered(t, random, s, events)
		if got := d.results(0)[0]; got != want {
			t.Fatalf("with seed %d and %+v, the count is %#v, want %#v", seed, s.Cap, got, want)
		}
	}
}

func TestMarksFollowTheirValuesThroughMergesAndCheckpoints(t *testing.T) {
	d := newDriver(spec("sum", inputX), spec("count"))
	d.addMarked(1, value.Capped, eventsOf(value.Int(5))...)
	d.Merge(0, 1)
	if !d.HasMarks(0) || d.HasMarks(1) {
		t.Fatal("the marks have not moved with the merge")
	}

	next := newDriver(d.specs...)
	r := wire.NewReader(d.AppendMarks(d.Encode(nil, 0), 0))
	next.DecodeMigrating(r, 0, true, nil)
	want := []value.Marked{{Value: value.Int(5), Marks: value.Capped}, {Value: value.Int(1)}}
	if got := next.results(0); r.End() != nil || !slices.Equal(got, want) {
		t.Errorf("the results are %#v, %v", got, r.Err())
	}
}

// storedOf returns aggregates as a checkpoint names them.
func storedOf(t *testing.T, specs []aggregate.Spec) (stored []aggregate.Stored) {
	t.Helper()
	for _, s := range specs {
		named, ok := aggregate.NewStored(s.Name, s.Distinct, s.Spellings(), "")
		if !ok {
			t.Fatalf("a checkpoint cannot name %s", s)
		}
		stored = append(stored, named)
	}
	return stored
}

func TestAMigrationKeepsOneAggregateDropsTheOthersAndAddsAnother(t *testing.T) {
	var specs []aggregate.Spec
	for _, c := range aggregates {
		specs = append(specs, c.spec)
	}
	stored := storedOf(t, specs)
	before := newDriver(specs...)
	before.addMarked(0, value.Capped, randomEvents(rand.New(rand.NewPCG(1, 0)), 100)...)
	data := before.AppendMarks(before.Encode(nil, 0), 0)

	for kept, want := range before.results(0) {
		after := newDriver(spec("sum", inputY), specs[kept])
		migration := aggregate.NewMigration(stored, []int{-1, kept})
		for slot := range uint32(2) { // a Migration serves one slot after another
			r := wire.NewReader(data)
			after.DecodeMigrating(r, slot, true, migration)
			if got := after.results(slot)[1]; r.End() != nil || got != want {
				t.Errorf("%s is migrated as %#v, %v; want %#v", specs[kept], got, r.Err(), want)
			}
		}

		after.add(0, storedEvents...)
		if got := after.results(0)[0]; got != (value.Marked{Marks: value.Lacking}) {
			t.Errorf("a new aggregate that has missed events gives %#v", got)
		}
	}
}

func TestWrongCallsAreRefused(t *testing.T) {
	type args = []*expr.Expr
	const notFractions = "the quantile must be a constant from 0 to 1, or a list of them such as [0.5, 0.9]"
	long := expr.Constant(value.String(strings.Repeat("x", 5000)))
	for _, c := range []struct {
		name     string
		distinct bool
		args     args
		want     string
	}{
		{"sum", false, nil, "sum takes 1 argument, not 0"},
		{"count", true, nil, "count takes 1 argument, not 0"},
		{"arg_min", false, args{inputX}, "arg_min takes 2 arguments, not 1"},
		{"sum", true, args{inputX}, "DISTINCT works in count, array_agg and string_agg only"},
		{"string_agg", false, args{inputX, inputY}, "the separator must be a constant, such as ', '"},
		{"quantile_cont", false, args{inputX, expr.Constant(value.JSON("[0.5,null]"))}, notFractions},
		{"quantile_cont", false, args{inputX, constant("90")}, notFractions},
		{"first", false, args{long}, "an aggregate takes a constant of up to 4 KiB"},
		{"approx_quantile", false, args{inputX, inputY}, "the quantile must be a constant from 0 to 1"},
	} {
		if _, err := aggregate.NewSpec(c.name, c.distinct, c.args, nil); err == nil || err.Error() != c.want {
			t.Errorf("%s gives %v, want %q", c.name, err, c.want)
		}
	}
}

// Checkpoints store these spellings, so the literals must never change.
func TestSpellingsStayTheSame(t *testing.T) {
	filtered := mustSpec(aggregate.NewSpec("sum", false, []*expr.Expr{inputX}, inputY))
	for want, s := range map[string]aggregate.Spec{
		"count(*)":                 spec("count"),
		"count(DISTINCT x)":        distinctSpec("count"),
		"max_by(x, y)":             spec("arg_max", inputX, inputY),
		"sum(x) FILTER (WHERE y)":  filtered,
		"first(x)":                 spec("any_value", inputX),
		"collect_list(DISTINCT x)": spec("collect_set", inputX),
		"sum(x)":                   orderedByY(spec("sum", inputX), descending),

		"string_agg(x, ',' ORDER BY y DESC)": orderedByY(spec("listagg", inputX), descending),
		"last(x ORDER BY y NULLS FIRST)":     orderedByY(spec("last", inputX), nullsFirst),
	} {
		if got := s.String(); got != want {
			t.Errorf("%s is spelled %s", want, got)
		}
	}
}

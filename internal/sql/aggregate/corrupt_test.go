package aggregate_test

import (
	"math/rand/v2"
	"runtime"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

func TestTruncatedStateIsAnError(t *testing.T) {
	for _, c := range aggregates {
		stored := fromHex(t, c.stored)
		for length := range stored {
			r := wire.NewReader(stored[:length])
			newDriver(c.spec).Decode(r, 0)
			if r.Err() == nil {
				t.Errorf("%s is read from %d of its %d bytes", c.spec, length, len(stored))
			}
		}
	}
}

func TestMalformedStateIsAnError(t *testing.T) {
	median := spec("approx_quantile", inputX, expr.Constant(value.Float(0.5)))
	for _, c := range []struct {
		fault  string
		spec   aggregate.Spec
		stored string
	}{
		{"an unknown truth value", spec("bool_or", inputX), "04"},
		{"an unknown sort of value", spec("min", inputX), "080000"},
		{"an unknown form", spec("sum", inputX), "07"},
		{"an unknown unit", spec("sum", inputX), "4202"},
		{"too large a scale", spec("sum", inputX), "042702"},
		{"digits that are no number", spec("sum", inputX), "050178"},
		{"a count beyond the data", spec("array_agg", inputX), "ffffffff0f"},
		{"a row with no value", orderedByY(spec("first", inputX), ascending), "0000000100000000"},
		{"a number with no copies", spec("median", inputX), "010000004000"},
		{"too many cleared bits", spec("median", inputX), "010000404001"},
		{"a sketch", spec("histogram", inputX), "01000100"},
		{"a counter out of range", spec("mode", inputX), "01ffff7f0100"},
		{"a step too many", threeSteps.spec(), "0001080000"},
		{"an overflow of a step too many", threeSteps.spec(), "0800"},
		{"another precision", spec("approx_distinct", inputX), "0114020a000100000000000000000000000000000000"},
		{"a run of bins far out of range", median, "0ca0020d018080808080010202"},
		{"a single bin far out of range", median, "0aa0020901808080808001"},
		{"fewer bins than it declares", median, "05a002090502"},
	} {
		r := wire.NewReader(fromHex(t, c.stored))
		newDriver(c.spec).Decode(r, 0)
		if r.Err() == nil {
			t.Errorf("%s is read with %s", c.spec, c.fault)
		}
	}
}

func TestAQuantileSketchOfExtremeNumbersIsReadBack(t *testing.T) {
	d := newDriver(spec("approx_quantile", inputX, expr.Constant(value.Float(0.3))))
	for range 200 { // enough for the sketch to hold runs of bins as well as single bins
		for _, x := range []float64{-1e308, -1e-307, 0, 1e-307, 1e308} {
			d.add(0, eventsOf(value.Float(x))...)
		}
	}

	want := d.results(0)[0]
	if got := d.restored(t).results(0)[0]; got != want {
		t.Errorf("the quantile is read back as %v, want %v", got, want)
	}
}

// Any bytes must be refused, or give a state that every operation can use, without taking much memory.
func FuzzDecode(f *testing.F) {
	var specs []aggregate.Spec
	for _, c := range aggregates {
		specs = append(specs, c.spec)
		if c.spec.Collects() {
			specs = append(specs, withCap(c.spec, 3, 100), withCap(c.spec, 100, 30))
		}
	}

	random := rand.New(rand.NewPCG(1, 0))
	for i, s := range specs {
		for _, events := range [][]event{nil, storedEvents, randomEvents(random, 200), randomTexts(random)} {
			d := newDriver(s)
			d.add(0, events...)
			f.Add(uint8(i), d.Encode(nil, 0))
		}
	}

	f.Fuzz(func(t *testing.T, which uint8, data []byte) {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		decodeAndUse(specs[int(which)%len(specs)], data)
		runtime.ReadMemStats(&after)

		if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 8<<20+2000*uint64(len(data)) {
			t.Errorf("%d bytes of state have caused %d bytes of allocation", len(data), allocated)
		}
	})
}

func decodeAndUse(s aggregate.Spec, data []byte) {
	d := newDriver(s)
	r := wire.NewReader(data)
	d.Decode(r, 0)
	if r.Err() == nil {
		d.results(0)
		d.add(1, storedEvents...)
		d.Include(1, 0)
		d.add(0, storedEvents...)
		d.Merge(0, 1)
		d.results(0)
		d.Encode(nil, 0)
		d.SlotBytes(0)
		d.Bytes()
	}
	d.Clear(0)
}

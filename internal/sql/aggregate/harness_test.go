package aggregate_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// event is a row with the two inputs x and y.
type event struct {
	x, y           value.Value
	time, position int64
}

var (
	inputX = expr.Input(0, "x")
	inputY = expr.Input(1, "y")
)

func spec(name string, args ...*expr.Expr) aggregate.Spec {
	return mustSpec(aggregate.NewSpec(name, false, args, nil))
}

func distinctSpec(name string) aggregate.Spec {
	return mustSpec(aggregate.NewSpec(name, true, []*expr.Expr{inputX}, nil))
}

func mustSpec(s aggregate.Spec, err error) aggregate.Spec {
	if err != nil {
		panic(err)
	}
	return s
}

func withCap(s aggregate.Spec, values, bytes int) aggregate.Spec {
	s.Cap = aggregate.Cap{Values: values, Bytes: bytes}
	return s
}

// eventsOf returns an event for each value of x, in order. Their values of y descend from 0.
func eventsOf(values ...value.Value) []event {
	events := make([]event, len(values))
	for i, v := range values {
		events[i] = event{x: v, y: value.Int(int64(-i)), time: int64(i), position: int64(i)}
	}
	return events
}

// randomEvents returns events with many ties, whose inputs are NULL, integers or exact multiples of a quarter.
func randomEvents(random *rand.Rand, count int) []event {
	draw := func() value.Value {
		if random.IntN(6) == 0 {
			return value.Null
		}
		quarters := random.IntN(81) - 40
		return value.ParseNumber(strconv.FormatFloat(float64(quarters)/4, 'f', -1, 64))
	}

	events := make([]event, count)
	for i := range events {
		events[i] = event{x: draw(), y: draw(), time: random.Int64N(10), position: int64(i)}
	}
	return events
}

func inOrder(events []event) []event {
	return slices.SortedFunc(slices.Values(events), func(a, b event) int {
		return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(a.position, b.position))
	})
}

const testSlots = 4

// driver is a Set of testSlots slots, with its Arguments.
type driver struct {
	*aggregate.Set
	specs []aggregate.Spec
	args  *aggregate.Arguments
}

func newDriver(specs ...aggregate.Spec) *driver {
	d := &driver{
		Set:   aggregate.NewSet(specs),
		specs: specs,
		args:  aggregate.NewArguments(specs),
	}
	d.Grow(testSlots)
	return d
}

// add accumulates events in a slot, as one batch.
func (d *driver) add(slot uint32, events ...event) {
	d.addMarked(slot, 0, events...)
}

// addMarked is like add, and gives each value of x some marks.
func (d *driver) addMarked(slot uint32, marks value.Marks, events ...event) {
	inputs := column.New(2)
	var rows []aggregate.Row
	var times, positions []int64
	for i, e := range events {
		inputs[0].AppendMarked(value.Marked{Value: e.x, Marks: marks})
		inputs[1].Append(e.y)
		rows = append(rows, aggregate.Row{Index: uint32(i), Slot: slot})
		times = append(times, e.time)
		positions = append(positions, e.position)
	}

	d.args.Load(inputs, times, positions)
	d.Add(rows, d.args)
}

// results returns each aggregate's result for a slot.
func (d *driver) results(slot uint32) []value.Marked {
	columns := column.New(len(d.specs))
	d.AppendResults(columns, slot)
	results := make([]value.Marked, len(columns))
	for i := range columns {
		results[i] = columns[i].MarkedAt(0)
	}
	return results
}

// restored returns a new driver whose slots have been stored and read back.
func (d *driver) restored(t *testing.T) *driver {
	t.Helper()
	next := newDriver(d.specs...)
	for slot := range uint32(testSlots) {
		r := wire.NewReader(d.Encode(nil, slot))
		next.Decode(r, slot)
		if err := r.End(); err != nil {
			t.Fatalf("%v is not read back: %v", d.specs, err)
		}
	}
	return next
}

// scattered accumulates events in random batches and slots, with merges and restores at random points. It returns a
// driver that has all the events in slot 0.
func scattered(t *testing.T, random *rand.Rand, s aggregate.Spec, events []event) *driver {
	t.Helper()
	events = slices.Clone(events)
	random.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })

	d := newDriver(s)
	for batch := range slices.Chunk(events, 1+random.IntN(10)) {
		slot := random.Uint32N(testSlots)
		other := (slot + 1) % testSlots
		d.add(slot, batch...)

		switch random.IntN(8) {
		case 0:
			d = d.restored(t)
		case 1:
			d.Merge(other, slot)
		case 2:
			d.Include(other, slot)
			d.Clear(slot)
		case 3:
			d.results(slot) // asking for a result must not change later results
		}
	}

	for slot := uint32(1); slot < testSlots; slot++ {
		d.Merge(0, slot)
	}
	return d
}

func toJSON(v value.Value) string { return string(v.AppendJSON(nil)) }

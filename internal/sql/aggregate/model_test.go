package aggregate_test

import (
	"cmp"
	"encoding/hex"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// model computes an aggregate naively. The events are in order, and none of the aggregate's arguments is NULL.
type model func(events []event) value.Value

// storedEvents are the events whose stored state the table pins.
var storedEvents = eventsOf(value.Int(3), value.Null, value.ParseNumber("0.5"), value.Int(3), value.Int(0))

var (
	threeSteps     = funnelModel{steps: 3}
	threeStepsSoon = funnelModel{steps: 3, within: 2}
)

// aggregates has a case for each accumulator.
var aggregates = []struct {
	spec  aggregate.Spec
	model model
	// tolerance is the relative error that a result may have.
	tolerance float64
	// stored is the state after storedEvents, in hexadecimal. Checkpoints hold such bytes, so they must never change.
	stored string
	// released is that state as release 6763c9c stored it, if that differs.
	released string
}{
	{spec: spec("count"), model: countOf, stored: "05"},
	{spec: spec("count", inputX), model: countOf, stored: "04"},
	{spec: spec("sum", inputX), model: sumOf, stored: "04018201"},
	{spec: spec("avg", inputX), model: meanOf, stored: "0404018201"},
	{spec: spec("bool_or", inputX), model: truthOf(true), stored: "03"},
	{spec: spec("bool_and", inputX), model: truthOf(false), stored: "03"},
	{spec: spec("first", inputX), model: bestBy(byPlace, -1), stored: "0206000000"},
	{spec: spec("last", inputX), model: bestBy(byPlace, 1), stored: "0200000808"},
	{spec: spec("min", inputX), model: bestBy(byX, -1), stored: "04020000080800"},
	{spec: spec("max", inputX), model: bestBy(byX, 1), stored: "04020600000000"},
	{spec: spec("min_by", inputX, inputY), model: bestBy(byY, -1), stored: "040207000808020000"},
	{spec: spec("max_by", inputX, inputY), model: bestBy(byY, 1), stored: "040200000000020600"},
	{
		spec:      spec("variance", inputX),
		model:     varianceOf(1, 1),
		tolerance: 1e-9,
		stored:    "04000000000000fa3f0000000000c01e40",
	},
	{
		spec:      spec("stddev", inputX),
		model:     varianceOf(1, 0.5),
		tolerance: 1e-9,
		stored:    "04000000000000fa3f0000000000c01e40",
	},
	{
		spec:      spec("var_pop", inputX),
		model:     varianceOf(0, 1),
		tolerance: 1e-9,
		stored:    "04000000000000fa3f0000000000c01e40",
	},
	{
		spec:      spec("stddev_pop", inputX),
		model:     varianceOf(0, 0.5),
		tolerance: 1e-9,
		stored:    "04000000000000fa3f0000000000c01e40",
	},
	{
		spec:   spec("array_agg", inputX),
		model:  arrayOf,
		stored: "0402060000000380808080808080e07f03302e35040402060006060200000808",
	},
	{
		spec:   distinctSpec("array_agg"),
		model:  overDistinct(arrayOf),
		stored: "0302060000000380808080808080e07f03302e3504040200000808",
	},
	{
		spec:     distinctSpec("count"),
		model:    overDistinct(countOf),
		stored:   "03113313302e351130",
		released: "030206000380808080808080e07f03302e35020000",
	},
	{
		spec:      spec("approx_distinct", inputX),
		model:     overDistinct(countOf),
		tolerance: 0.02,
		stored:    "0420020e000100000003004cfbaa022ec50001931d1e000000000000000000000000",
	},
	{
		spec:      spec("approx_quantile", inputX, expr.Constant(value.Float(0.75))),
		model:     quantileOf(0.75),
		tolerance: 0.0101,
		stored:    "26a08440840000000000001a408800000000000000008c00000000000008400402090345b20100",
	},
	{spec: spec("count_if", inputX), model: countIfOf, stored: "04"},
	{
		spec:   spec("collect_list", inputX),
		model:  collectedOf,
		stored: "0402060000000380808080808080e07f03302e35040402060006060200000808",
	},
	{
		spec:   spec("collect_set", inputX),
		model:  overDistinct(collectedOf),
		stored: "0302060000000380808080808080e07f03302e3504040200000808",
	},
	{
		spec:   spec("string_agg", inputX),
		model:  joinedBy(","),
		stored: "0402060000000380808080808080e07f03302e35040402060006060200000808",
	},
	{
		spec:   distinctSpec("string_agg"),
		model:  overDistinct(joinedBy(",")),
		stored: "0302060000000380808080808080e07f03302e3504040200000808",
	},
	{spec: spec("median", inputX), model: interpolated(0.5), stored: "030000000001bfc00301c01002"},
	{
		spec:   spec("quantile_cont", inputX, constant("0.25")),
		model:  interpolated(0.25),
		stored: "030000000001bfc00301c01002",
	},
	{
		spec:   spec("mode", inputX),
		model:  modeOf,
		stored: "00030206000000020380808080808080e07f03302e35040401020000080801",
	},
	{
		spec:   spec("histogram", inputX),
		model:  histogramOf,
		stored: "00030206000000020380808080808080e07f03302e35040401020000080801",
	},
	{
		spec:   byOwnValue(spec("mode", inputX), descending),
		model:  sortedBy(byX, descending, modeOf),
		stored: "00030206000000020380808080808080e07f03302e35040401020000080801",
	},
	{
		spec:   orderedByY(spec("array_agg", inputX), descending),
		model:  sortedBy(byY, descending, arrayOf),
		stored: "000001040206000000030200000380808080808080e07f03302e35040403020300020600060603020500020000080803020700",
	},
	{
		spec:   orderedByY(spec("string_agg", inputX, expr.Constant(value.String(" > "))), nullsFirst),
		model:  sortedBy(byY, nullsFirst, joinedBy(" > ")),
		stored: "000001040206000000030200000380808080808080e07f03302e35040403020300020600060603020500020000080803020700",
	},
	{
		spec:  byOwnValue(distinctSpec("array_agg"), ascending),
		model: sortedBy(byX, ascending, overDistinct(arrayOf)),
		stored: "000001040206000000030206000380808080808080e07f03302e3504040e0380" +
			"808080808080e07f03302e35020600060603020600020000080803020000",
	},
	{
		spec:   orderedByY(spec("any_value", inputX), nullsFirst),
		model:  sortedBy(byY, nullsFirst, elementOf(0)),
		stored: "000001040206000000030200000380808080808080e07f03302e35040403020300020600060603020500020000080803020700",
	},
	{
		spec:   orderedByY(spec("last", inputX), descending),
		model:  sortedBy(byY, descending, elementOf(1)),
		stored: "000001040206000000030200000380808080808080e07f03302e35040403020300020600060603020500020000080803020700",
	},
	{spec: threeSteps.spec(), model: threeSteps.bruteForce, stored: "0002030000020606"},
	{spec: threeStepsSoon.spec(), model: threeStepsSoon.bruteForce, stored: "0002030000030606"},
}

func countOf(events []event) value.Value { return value.Int(int64(len(events))) }

func sumOf(events []event) value.Value {
	if len(events) == 0 {
		return value.Null
	}
	sum := 0.0
	for _, e := range events {
		sum += e.x.Float64()
	}
	return value.Float(sum)
}

// meanOf relies on value.Float, which turns 0 / 0 into NULL.
func meanOf(events []event) value.Value {
	return value.Float(sumOf(events).Float64() / float64(len(events)))
}

// varianceOf divides the squared deviations by the count less a correction, and raises the quotient to a power.
func varianceOf(correction int, power float64) model {
	return func(events []event) value.Value {
		if len(events) <= correction {
			return value.Null
		}
		mean := meanOf(events).Float64()
		squares := 0.0
		for _, e := range events {
			squares += (e.x.Float64() - mean) * (e.x.Float64() - mean)
		}
		return value.Float(math.Pow(squares/float64(len(events)-correction), power))
	}
}

// truthOf gives the decisive truth value if any event has it.
func truthOf(decisive bool) model {
	return func(events []event) value.Value {
		if len(events) == 0 {
			return value.Null
		}
		found := slices.ContainsFunc(events, func(e event) bool { return (e.x.Float64() != 0) == decisive })
		return value.Bool(found == decisive)
	}
}

// rankOf returns NaN for NULL.
func rankOf(v value.Value) float64 {
	if v.IsNull() {
		return math.NaN()
	}
	return v.Float64()
}

func byX(e event) float64     { return rankOf(e.x) }
func byY(e event) float64     { return rankOf(e.y) }
func byPlace(e event) float64 { return float64(e.time*1000 + e.position) }

// bestBy gives the x of the first event whose rank, multiplied by sign, is the greatest.
func bestBy(rank func(event) float64, sign float64) model {
	return func(events []event) value.Value {
		if len(events) == 0 {
			return value.Null
		}
		return slices.MaxFunc(events, func(a, b event) int { return cmp.Compare(sign*rank(a), sign*rank(b)) }).x
	}
}

func arrayOf(events []event) value.Value {
	if len(events) == 0 {
		return value.Null
	}
	var elements []string
	for _, e := range events {
		elements = append(elements, toJSON(e.x))
	}
	return value.JSON("[" + strings.Join(elements, ",") + "]")
}

// distinct returns the first event with each value of x.
func distinct(events []event) (firsts []event) {
	for _, e := range events {
		if !slices.ContainsFunc(firsts, func(first event) bool { return first.x == e.x }) {
			firsts = append(firsts, e)
		}
	}
	return firsts
}

func overDistinct(m model) model {
	return func(events []event) value.Value { return m(distinct(events)) }
}

func quantileOf(q float64) model {
	return func(events []event) value.Value {
		if len(events) == 0 {
			return value.Null
		}
		sorted := slices.SortedFunc(slices.Values(events), func(a, b event) int { return cmp.Compare(byX(a), byX(b)) })
		return sorted[int(math.Ceil(q*float64(len(events))))-1].x
	}
}

// usable returns the events in which none of an aggregate's arguments is NULL, in order.
func usable(s aggregate.Spec, events []event) []event {
	return slices.DeleteFunc(inOrder(events), func(e event) bool {
		lacksX := e.x.IsNull() && slices.Contains(s.Args, inputX)
		lacksY := e.y.IsNull() && slices.Contains(s.Args, inputY) && len(s.OrderBy) == 0
		return lacksX || lacksY
	})
}

func agrees(got, want value.Value, tolerance float64) bool {
	isNumber := func(v value.Value) bool { return v.Kind == value.KindInt || v.Kind == value.KindFloat }
	if isNumber(got) && isNumber(want) {
		return math.Abs(got.Float64()-want.Float64()) <= tolerance*math.Abs(want.Float64())
	}
	return got == want
}

func TestEveryAggregateHasAModel(t *testing.T) {
	modelled := map[string]bool{}
	for _, c := range aggregates {
		modelled[c.spec.Name] = true
	}
	for _, name := range aggregate.Names() {
		if s, _ := aggregate.NewSpec(name, false, nil, nil); !modelled[s.Name] {
			t.Errorf("%s has none", name)
		}
	}
}

func TestResultsAgreeWithTheModelsAcrossMergesAndRestores(t *testing.T) {
	for _, c := range aggregates {
		for seed := range uint64(100) {
			random := rand.New(rand.NewPCG(seed, 0))
			events := randomEvents(random, random.IntN([]int{4, 200}[seed%2]))
			d := scattered(t, random, c.spec, events)

			want := c.model(usable(c.spec, events))
			if got := d.results(0)[0]; !agrees(got.Value, want, c.tolerance) || got.Marks != 0 {
				t.Fatalf("with seed %d, %s is %s, want %s", seed, c.spec, toJSON(got.Value), toJSON(want))
			}
			if got := d.results(1)[0]; got.Value != c.model(nil) {
				t.Fatalf("with seed %d, %s is %s in a slot that was merged away", seed, c.spec, toJSON(got.Value))
			}
		}
	}
}

func TestASingleAgreesWithTheModels(t *testing.T) {
	events := inOrder(randomEvents(rand.New(rand.NewPCG(1, 0)), 50))
	for _, c := range aggregates {
		single := aggregate.NewSingle(c.spec)
		single.Grow(1)
		for i, e := range events {
			var args []value.Value
			for _, arg := range c.spec.Args {
				v, isConstant := arg.Value()
				if !isConstant {
					v = []value.Value{e.x, e.y}[arg.Input]
				}
				args = append(args, v)
			}
			single.AddRow(0, e.time, i, args)
		}

		want := c.model(usable(c.spec, events))
		if got := single.Result(0).Value; !agrees(got, want, c.tolerance) {
			t.Errorf("%s is %s, want %s", c.spec, toJSON(got), toJSON(want))
		}
	}
}

func TestIncludeLeavesItsSourceAlone(t *testing.T) {
	for _, c := range aggregates {
		d := newDriver(c.spec)
		d.add(1, storedEvents...)
		d.Include(0, 1)
		d.add(0, event{x: value.Int(1000), y: value.Int(1000), time: 1000})

		want := c.model(usable(c.spec, storedEvents))
		if got := d.results(1)[0].Value; !agrees(got, want, c.tolerance) {
			t.Errorf("%s is %s, want %s", c.spec, toJSON(got), toJSON(want))
		}
	}
}

func TestStoredBytesStayTheSame(t *testing.T) {
	for _, c := range aggregates {
		d := newDriver(c.spec)
		d.add(0, storedEvents...)
		if got := hex.EncodeToString(d.Encode(nil, 0)); got != c.stored {
			t.Errorf("%s is stored as %s, want %s", c.spec, got, c.stored)
		}

		for _, stored := range []string{c.stored, cmp.Or(c.released, c.stored)} {
			r := wire.NewReader(fromHex(t, stored))
			d.Clear(1)
			d.Decode(r, 1)
			want := c.model(usable(c.spec, storedEvents))
			if got := d.results(1)[0].Value; r.End() != nil || !agrees(got, want, c.tolerance) {
				t.Errorf("%s is read back as %s, %v; want %s", c.spec, toJSON(got), r.Err(), toJSON(want))
			}
		}
	}
}

func fromHex(t testing.TB, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

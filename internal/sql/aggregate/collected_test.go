package aggregate_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

var (
	ascending  = aggregate.SortKey{}
	descending = aggregate.SortKey{Descending: true}
	nullsFirst = aggregate.SortKey{NullsFirst: true}
)

func constant(number string) *expr.Expr { return expr.Constant(value.ParseNumber(number)) }

func orderedByY(s aggregate.Spec, key aggregate.SortKey) aggregate.Spec {
	return mustSpec(s.OrderedBy([]aggregate.SortKey{key}, []*expr.Expr{inputY}, false))
}

func byOwnValue(s aggregate.Spec, key aggregate.SortKey) aggregate.Spec {
	return mustSpec(s.OrderedBy([]aggregate.SortKey{key}, []*expr.Expr{inputX}, true))
}

// sortedBy gives a model the events in the order of a rank, which is NaN for NULL.
func sortedBy(rank func(event) float64, key aggregate.SortKey, m model) model {
	place := func(e event) float64 {
		switch x := rank(e); {
		case math.IsNaN(x) && key.NullsFirst:
			return math.Inf(-1)
		case math.IsNaN(x):
			return math.Inf(1)
		case key.Descending:
			return -x
		default:
			return x
		}
	}
	byPlace := func(a, b event) int { return cmp.Compare(place(a), place(b)) }
	return func(events []event) value.Value { return m(slices.SortedStableFunc(slices.Values(events), byPlace)) }
}

// elementOf gives the first value for the end 0, and the last value for the end 1.
func elementOf(end int) model {
	return func(events []event) value.Value {
		if len(events) == 0 {
			return value.Null
		}
		return events[end*(len(events)-1)].x
	}
}

func countIfOf(events []event) value.Value {
	if len(events) == 0 {
		return value.Null
	}
	return countOf(slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.x.Float64() == 0 }))
}

func collectedOf(events []event) value.Value { return cmp.Or(arrayOf(events), value.JSON("[]")) }

func joinedBy(separator string) model {
	return func(events []event) value.Value {
		if len(events) == 0 {
			return value.Null
		}
		var texts []string
		for _, e := range events {
			texts = append(texts, e.x.String())
		}
		return value.String(strings.Join(texts, separator))
	}
}

func interpolated(q float64) model {
	return sortedBy(byX, ascending, func(events []event) value.Value {
		if len(events) == 0 {
			return value.Null
		}
		place := q * float64(len(events)-1)
		below := byX(events[int(place)])
		above := byX(events[int(math.Ceil(place))])
		return value.Float(below + (above-below)*(place-math.Floor(place)))
	})
}

func frequencies(events []event) map[value.Value]int {
	counts := map[value.Value]int{}
	for _, e := range events {
		counts[e.x]++
	}
	return counts
}

func modeOf(events []event) value.Value {
	counts := frequencies(events)
	return bestBy(func(e event) float64 { return float64(counts[e.x]) }, 1)(events)
}

func histogramOf(events []event) value.Value {
	if len(events) == 0 {
		return value.Null
	}
	counts := frequencies(events)
	firsts := distinct(events)
	slices.SortFunc(firsts, func(a, b event) int {
		order, _ := value.Compare(a.x, b.x)
		return order
	})
	var members []string
	for _, e := range firsts {
		members = append(members, fmt.Sprintf("%q:%d", e.x, counts[e.x]))
	}
	return value.JSON("{" + strings.Join(members, ",") + "}")
}

// fitting returns the leading events whose values of x are within a Cap, and the marks of their result.
func fitting(events []event, limit aggregate.Cap) ([]event, value.Marks) {
	bytes := 0
	for i, e := range events {
		bytes += len(e.x.Text)
		if !limit.Allows(i+1, bytes) {
			return events[:i], value.Capped
		}
	}
	return events, 0
}

// The keys are numbers in quotes. A late word makes their order that of text, and a number without quotes undoes that.
func TestAnOrderByKeepsTheLeadingRowsWhicheverOrderComesAbout(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		events := randomEvents(random, 2+random.IntN(150))
		for i := range events {
			events[i].x = value.String(strconv.Itoa(random.IntN(200)))
			events[i].y = value.String(strconv.Itoa(random.IntN(12)))
		}
		xIsText := seed%2 == 0
		yIsText := seed%3 == 1
		if xIsText {
			events[0].x = value.String("word")
		}
		if seed%3 > 0 {
			events[0].y = value.String("word")
		}
		if seed%3 == 2 {
			events[1].y = value.Int(5)
		}

		compare := func(a, b value.Value, asText bool) int {
			if asText {
				return strings.Compare(a.Text, b.Text)
			}
			return cmp.Compare(cmp.Or(a.Number(), value.Int(1000)).Bits, cmp.Or(b.Number(), value.Int(1000)).Bits)
		}
		sorted := slices.SortedStableFunc(slices.Values(inOrder(events)), func(a, b event) int {
			return cmp.Or(compare(a.y, b.y, yIsText), compare(b.x, a.x, xIsText))
		})
		orderedBy := func(name string) aggregate.Spec {
			keys := []aggregate.SortKey{ascending, descending}
			return mustSpec(spec(name, inputX).OrderedBy(keys, []*expr.Expr{inputY, inputX}, false))
		}

		array := withCap(orderedBy("array_agg"), 1+random.IntN(40), 1000)
		kept, marks := fitting(sorted, array.Cap)
		for _, c := range []struct {
			spec aggregate.Spec
			want value.Marked
		}{
			{array, value.Marked{Value: arrayOf(kept), Marks: marks}},
			{orderedBy("first"), value.Marked{Value: sorted[0].x}},
			{orderedBy("last"), value.Marked{Value: sorted[len(sorted)-1].x}},
		} {
			if got := scattered(t, random, c.spec, events).results(0)[0]; got != c.want {
				t.Fatalf("with seed %d, %s is %#v, want %#v", seed, c.spec, got, c.want)
			}
		}
	}
}

func TestCappedDistinctValuesAreTheLeastWithExactCounts(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		events := randomTexts(random)
		limit := aggregate.Cap{Values: 1 + random.IntN(60), Bytes: 31 + random.IntN(1000)}
		byText := func(a, b event) int { return strings.Compare(a.x.Text, b.x.Text) }
		least, marks := fitting(slices.SortedFunc(slices.Values(distinct(events)), byText), limit)
		isLeast := frequencies(least)
		counted := slices.DeleteFunc(slices.Clone(events), func(e event) bool { return isLeast[e.x] == 0 })

		s := spec("histogram", inputX)
		want := value.Marked{Value: histogramOf(counted), Marks: marks}
		if seed%2 == 0 {
			s = byOwnValue(distinctSpec("array_agg"), ascending)
			want.Value = arrayOf(least)
		}
		s.Cap = limit
		if got := scattered(t, random, s, events).results(0)[0]; got != want {
			t.Fatalf("with seed %d and %+v, %s is %#v, want %#v", seed, limit, s, got, want)
		}
	}
}

// So few values share no counter of the sketch, and their estimates are exact.
func TestACappedModeCountsAllTheRowsOfItsFirstValues(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		events := inOrder(randomTexts(random))
		s := withCap(spec("mode", inputX), 1+random.IntN(60), 31+random.IntN(1000))

		candidates := distinct(events)
		kept, marks := fitting(candidates, s.Cap)
		isCandidate := frequencies(candidates[:min(len(kept)+1, len(candidates))])
		counted := slices.DeleteFunc(slices.Clone(events), func(e event) bool { return isCandidate[e.x] == 0 })

		want := value.Marked{Value: modeOf(counted), Marks: marks}
		if got := scattered(t, random, s, events).results(0)[0]; got != want {
			t.Fatalf("with seed %d and %+v, the mode is %#v, want %#v", seed, s.Cap, got, want)
		}
	}
}

func TestACappedModeFollowsAValueThatOvertakesIt(t *testing.T) {
	d := newDriver(withCap(spec("mode", inputX), 2, 100))
	var values []value.Value
	for _, letter := range "abcdaaabbabbbbccaccccccc" {
		values = append(values, value.String(string(letter)))
	}
	events := eventsOf(values...)
	for i, e := range events {
		d.add(0, e)
		if got := d.results(0)[0].Value; got != modeOf(events[:i+1]) {
			t.Fatalf("after %v, the mode is %v", values[:i+1], got)
		}
	}
}

func TestACappedQuantileIsCloseAndTheSameInAnyOrder(t *testing.T) {
	for seed := range uint64(5) {
		random := rand.New(rand.NewPCG(seed, 0))
		events := randomEvents(random, 1000)
		for i := range events { // they rise with time, so the first rows are no sample of them all
			events[i].x = value.Float(float64(1000 + 100*events[i].time + random.Int64N(100)))
		}
		s := withCap(spec("quantile_cont", inputX, constant("0.9")), 200, 0)

		plain := newDriver(s)
		plain.add(0, events...)
		got := plain.results(0)[0]
		if want := interpolated(0.9)(events); got.Marks != value.Capped || !agrees(got.Value, want, 0.005) {
			t.Fatalf("with seed %d, the quantile is %#v, want about %v", seed, got, want)
		}
		if other := scattered(t, random, s, events).results(0)[0]; other != got {
			t.Fatalf("with seed %d, the quantile is %#v or %#v", seed, got, other)
		}
	}
}

func TestALargeSlotStaysBoundedAndSavesOnlyWhatIsNew(t *testing.T) {
	for _, s := range []aggregate.Spec{
		withCap(spec("median", inputX), 100, 1<<20),
		withCap(spec("histogram", inputX), 100, 1<<20),
		withCap(orderedByY(spec("array_agg", inputX), ascending), 100, 1<<20),
		orderedByY(spec("first", inputX), ascending),
	} {
		d := newDriver(s)
		events := make([]event, 5000)
		for i := range events {
			n := int64(i)
			events[i] = event{x: value.Int(5000 - n), y: value.Int(-n), time: n, position: n}
		}
		d.add(0, events...)
		if whole := d.AppendChanges(nil, 0); len(whole) > 3000 {
			t.Errorf("%s keeps %d bytes", s, len(whole))
		}
		d.add(0, event{x: value.Int(0), y: value.Int(-5000), time: 5000})
		if changes := d.AppendChanges(nil, 0); len(changes) > 30 {
			t.Errorf("%s saves %d bytes for one more row", s, len(changes))
		}
	}
}

func TestLongSeparatorsLowerTheCapOfAString(t *testing.T) {
	s := spec("string_agg", inputX, expr.Constant(value.String(strings.Repeat("-", 4<<10))))
	d := newDriver(s)
	d.add(0, eventsOf(slices.Repeat([]value.Value{value.Int(1)}, 3000)...)...)
	if got := d.results(0)[0]; got.Marks != value.Capped || strings.Count(got.Text, "1") != 2048 {
		t.Errorf("the string has %d bytes and the marks %d", len(got.Text), got.Marks)
	}
}

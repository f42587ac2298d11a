package aggregate_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// funnelModel describes a funnel whose events have their steps in the bits of x.
type funnelModel struct {
	steps   int
	within  int64 // or 0 for no limit
	perStep int   // or 0 for the usual cap
}

func (m funnelModel) spec() aggregate.Spec {
	args := []*expr.Expr{inputX, expr.Constant(value.Int(int64(m.steps)))}
	if m.within > 0 {
		args = append(args, expr.Constant(value.Interval(m.within)))
	}
	s := spec(aggregate.Funnel, args...)
	if m.perStep > 0 {
		return withCap(s, m.perStep*m.steps, 0)
	}
	return s
}

func meets(e event, step int) bool { return e.x.Bits>>step&1 != 0 }

func (m funnelModel) isTooLate(chain []event, e event) bool {
	return m.within > 0 && len(chain) > 0 && e.time-chain[0].time > m.within
}

// bruteForce tries every chain, the earlier ones first. The events are in order.
func (m funnelModel) bruteForce(events []event) value.Value {
	var longest []event
	var extend func(chain, rest []event)
	extend = func(chain, rest []event) {
		if len(chain) > len(longest) {
			longest = slices.Clone(chain)
		}
		for i, e := range rest {
			if len(longest) < m.steps && meets(e, len(chain)) && !m.isTooLate(chain, e) {
				extend(append(chain, e), rest[i+1:])
			}
		}
	}
	extend(nil, events)
	return resultOfChain(longest)
}

// fromEachStart returns the longest of the chains that always take the next event that will do. It serves for more
// events than bruteForce does.
func (m funnelModel) fromEachStart(events []event) (longest []event) {
	var chain []event
	for start := range events {
		chain = chain[:0]
		for i, e := range events[start:] {
			if len(chain) == m.steps || m.isTooLate(chain, e) || i > 0 && len(chain) == 0 {
				break
			}
			if meets(e, len(chain)) {
				chain = append(chain, e)
			}
		}
		if len(chain) > len(longest) {
			longest = slices.Clone(chain)
		}
	}
	return longest
}

func resultOfChain(chain []event) value.Value {
	var times []string
	for _, e := range chain {
		times = append(times, toJSON(value.Time(e.time)))
	}
	return value.JSON(fmt.Sprintf(`{"level":%d,"times":[%s]}`, len(chain), strings.Join(times, ",")))
}

// capped returns the result over each step's first events, with the mark that docs/sql.md promises.
func (m funnelModel) capped(events []event) value.Marked {
	events = slices.Clone(events)
	counts := make([]int, m.steps)
	for i, e := range events {
		for step := range m.steps {
			if meets(e, step) {
				counts[step]++
			}
			if counts[step] > m.perStep {
				events[i].x.Bits &^= 1 << step
			}
		}
	}

	chain := m.fromEachStart(events)
	result := value.Marked{Value: resultOfChain(chain)}
	level := len(chain)
	if level == m.steps || counts[level] == 0 {
		return result
	}
	if counts[level] > m.perStep || m.within > 0 && slices.Max(counts[:level+1]) > m.perStep {
		result.Marks = value.Capped
	}
	return result
}

// randomFunnel returns a funnel, and events with ties, in order. Each step has a frequency of its own, and the later
// steps tend to come first, so that many chains stay short for long.
func randomFunnel(random *rand.Rand, count int) (funnelModel, []event) {
	m := funnelModel{steps: 2 + random.IntN(4), within: random.Int64N(3) * random.Int64N(8)}
	events := make([]event, count)
	var now int64
	for i := range events {
		now += random.Int64N(3)
		events[i] = event{x: value.Int(0), time: now, position: random.Int64N(1<<20)<<20 + int64(i)}
	}
	events = inOrder(events)

	for step := range m.steps {
		rarity := 1 + random.IntN(1+random.IntN(1+count/4))
		from := random.IntN(2) * random.IntN(1+count/(1+step))
		for i := from; i < count; i++ {
			if random.IntN(rarity+1) == 0 {
				events[i].x.Bits |= 1 << step
			}
		}
	}
	return m, events
}

func TestAFunnelIsTheEarliestLongestChain(t *testing.T) {
	levels := map[int]bool{}
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		m, events := randomFunnel(random, random.IntN(20))
		want := m.bruteForce(events)
		chain := m.fromEachStart(events)
		levels[len(chain)] = true

		got := scattered(t, random, m.spec(), events).results(0)[0]
		if got != (value.Marked{Value: want}) || resultOfChain(chain) != want {
			t.Fatalf("with seed %d, %+v gives %v and the quick model %v, want %v", seed, m, got, chain, want)
		}
	}
	if len(levels) != 6 {
		t.Errorf("the levels were only %v", levels)
	}
}

func TestACappedFunnelHasEachStepsFirstEventsInAnyOrder(t *testing.T) {
	marked := 0
	for seed := range uint64(150) {
		random := rand.New(rand.NewPCG(seed, 0))
		m, events := randomFunnel(random, random.IntN(400))
		m.perStep = 1 + random.IntN(1+random.IntN(60))

		want := m.capped(events)
		if got := scattered(t, random, m.spec(), events).results(0)[0]; got != want {
			t.Fatalf("with seed %d, %+v gives %#v, want %#v", seed, m, got, want)
		}
		if want.Marks != 0 {
			marked++
		} else if exact := resultOfChain(m.fromEachStart(events)); want.Value != exact {
			t.Fatalf("with seed %d, %+v gives %v with no mark, want %v", seed, m, want, exact)
		}
	}
	if marked < 10 {
		t.Errorf("only %d results were capped", marked)
	}
}

// slowFunnel returns a funnel whose chains grow all through the events. Every event meets the last step, and so is
// kept until a chain is whole.
func slowFunnel(random *rand.Rand, count int) (funnelModel, []event) {
	m := funnelModel{steps: 16, within: random.Int64N(2) * int64(count/2)}
	values := make([]value.Value, count)
	for i := range values {
		values[i] = value.Int(1<<15 | 1<<random.IntN(100)&math.MaxUint16)
	}
	return m, eventsOf(values...)
}

// The events come in order but for some stragglers, and each batch gives a pane and a checkpoint.
func TestEachPaneAndCheckpointOfALongFunnelIsRight(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 0))
		m, events := slowFunnel(random, 1500)
		if seed%4 == 0 {
			m, events = randomFunnel(random, 1500)
		}
		m.perStep = []int{1500, 900, 60}[seed%3]
		for range 40 {
			from := random.IntN(len(events))
			straggler := events[from]
			events = slices.Delete(events, from, from+1)
			events = slices.Insert(events, from+random.IntN(len(events)+1-from), straggler)
		}

		live := newDriver(m.spec())
		restored := newDriver(m.spec())
		var seen []event
		for batch := range slices.Chunk(events, 100) {
			slot := random.Uint32N(5) / 4
			live.add(slot, batch...)
			live.Merge(0, 1)
			restored.readChanges(t, live.AppendChanges(nil, 0), 0, nil)

			seen = inOrder(append(seen, batch...))
			want := m.capped(seen)
			if got := live.results(0)[0]; got != want || restored.results(0)[0] != want {
				t.Fatalf("with seed %d, %d events give %#v, restored %#v; want %#v",
					seed, len(seen), got, restored.results(0)[0], want)
			}
		}
	}
}

func TestFunnelsByColumnAreThoseOfEachSlot(t *testing.T) {
	d := newDriver(funnelModel{steps: 2, within: 1, perStep: 5}.spec())
	slots := []uint32{0, 1, 2, 3}
	for slot, views := range []int{0, 2, 10, 100} { // none, in the tuple, in a block, and long
		steps := append(slices.Repeat([]value.Value{value.Int(1)}, views), value.Int(2))
		d.add(uint32(slot), eventsOf(steps...)...)
	}

	columns := column.New(1)
	d.AppendAllResults(columns, slots)
	for row, slot := range slots {
		got := columns[0].MarkedAt(row)
		if want := d.results(slot)[0]; got != want || (got.Marks == value.Capped) != (slot >= 2) {
			t.Errorf("slot %d gives %#v by column, and %#v by itself", slot, got, want)
		}
	}
}

func TestAFunnelHas32Steps(t *testing.T) {
	m := funnelModel{steps: 32, within: 31}
	events := eventsOf(slices.Repeat([]value.Value{value.Int(math.MaxUint32)}, 70)...)
	got := scattered(t, rand.New(rand.NewPCG(1, 0)), m.spec(), events).results(0)[0]
	if want := resultOfChain(events[:32]); got.Value != want {
		t.Errorf("the result is %v, want %v", got, want)
	}
}

func TestAFunnelKeepsOnlyWhatItCanNeed(t *testing.T) {
	repeated := func(steps ...int64) []event {
		values := make([]value.Value, 6000)
		for i := range values {
			values[i] = value.Int(steps[i%len(steps)])
		}
		return eventsOf(values...)
	}
	for name, c := range map[string]struct {
		funnel funnelModel
		events []event
	}{
		"no step":                   {funnelModel{steps: 3, within: 5}, repeated(0)},
		"steps that it has passed":  {funnelModel{steps: 3}, repeated(1, 2)},
		"events after a full chain": {funnelModel{steps: 3, within: 5}, repeated(1, 2, 4)},
		"events beyond the cap":     {funnelModel{steps: 3, within: 5, perStep: 10}, repeated(1, 4)},
	} {
		d := newDriver(c.funnel.spec())
		empty := d.Bytes()
		d.add(0, c.events[:100]...)
		d.AppendChanges(nil, 0)
		d.add(0, c.events[100:]...)
		if stored := len(d.AppendChanges(nil, 0)); stored > 200 || d.Bytes() > empty+50_000 {
			t.Errorf("%s take %d bytes in a checkpoint, and %d in memory", name, stored, d.Bytes()-empty)
		}
	}
}

func TestAFunnelsCheckpointHasOnlyTheNewEvents(t *testing.T) {
	for _, count := range []int{10, 1000} {
		events := eventsOf(slices.Repeat([]value.Value{value.Int(1)}, count+1)...)
		d := newDriver(funnelModel{steps: 2, within: 5}.spec())
		d.add(0, events[:count]...)
		d.AppendChanges(nil, 0)
		d.add(0, events[count])
		if changes := d.AppendChanges(nil, 0); len(changes) > 8 {
			t.Errorf("one event after %d is stored as %x", count, changes)
		}
	}
}

func TestClearedFunnelsGiveTheirMemoryBack(t *testing.T) {
	d := newDriver(funnelModel{steps: 2, within: 5}.spec())
	fillAndClear := func() (peak, left int) {
		for slot := range uint32(testSlots) {
			d.add(slot, eventsOf(slices.Repeat([]value.Value{value.Int(1)}, 2<<(3*slot))...)...)
			d.AppendChanges(nil, slot)
		}
		d.Merge(2, 3)
		d.results(2)
		peak = d.Bytes()
		d.ClearAll([]uint32{0, 1, 2, 3})
		return peak, d.Bytes()
	}

	fillAndClear()
	peak, left := fillAndClear()
	if _, later := fillAndClear(); later != left || peak < left+20_000 {
		t.Errorf("the Set has had %d bytes, then %d, and now %d", peak, left, later)
	}
}

func TestAFunnelFrameAgreesWithTheModel(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		m, events := randomFunnel(random, 60)
		frame := aggregate.NewFunnelFrame(m.spec())
		from := 0
		for row, e := range events {
			frame.Add(row, e.time, e.x)
			from = min(row, from+random.IntN(2)*random.IntN(4))
			frame.DropBefore(from)
			want := m.bruteForce(events[from : row+1])
			if got := frame.Result(new([]byte)); got != want {
				t.Fatalf("with seed %d, the rows %d to %d give %v, want %v", seed, from, row, got, want)
			}
		}
	}
}

// BenchmarkFunnelPanes asks for a result after each event, of which every tenth is a little late. No chain is ever
// whole, so all the events are kept. The time for each should not grow with their number.
func BenchmarkFunnelPanes(b *testing.B) {
	for _, count := range []int{2000, 200_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			single := aggregate.NewSingle(funnelModel{steps: 4, within: int64(count)}.spec())
			single.Grow(1)
			args := []value.Value{{}, value.Int(4), value.Interval(int64(count))}
			for i := range b.N {
				row := i % count
				if row == 0 {
					single.Clear(0)
				}
				args[0] = value.Int(1 << (row % 3))
				single.AddRow(0, int64(row-row%10/9*20), row, args)
				single.Result(0)
			}
		})
	}
}

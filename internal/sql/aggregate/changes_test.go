package aggregate_test

import (
	"encoding/hex"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

func TestChangesHaveOnlyWhatIsNew(t *testing.T) {
	d := newDriver(spec("first", inputX), distinctSpec("count"), spec("last", inputX))
	events := eventsOf(value.String("a"), value.String("bc"), value.String("a"))
	for i, want := range []string{
		"00" + "11610000" + "011161" + "11610000",
		"06" + "00" + "01126263" + "1262630202",
		"06" + "00" + "00" + "11610404",
	} {
		d.add(0, events[i])
		if got := hex.EncodeToString(d.AppendChanges(nil, 0)); got != want {
			t.Errorf("checkpoint %d has %s, want %s", i, got, want)
		}
	}

	d.MarkUnsaved(0)
	want := "00" + "11610000" + "021161126263" + "11610404"
	if got := hex.EncodeToString(d.AppendChanges(nil, 0)); got != want {
		t.Errorf("a base has %s, want %s", got, want)
	}
}

// randomValue returns one of so many values. Their lengths lie on both sides of each size at which a set changes form.
func randomValue(random *rand.Rand, choices, longest int) value.Value {
	n := random.IntN(choices)
	switch {
	case n == 0:
		return value.String("")
	case n%7 == 1:
		return value.Int(int64(n))
	}
	return value.String(strconv.Itoa(n) + strings.Repeat("x", n*37%longest))
}

// The Set has more incremental accumulators than one byte has flags for, and a second replica drops some of them.
func TestAChainOfChangesRestoresTheSameResults(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		choices := 1 + random.IntN(100)
		longest := []int{3, 40, 300}[seed%3]
		specs := []aggregate.Spec{
			spec("first", inputX), spec("count"), spec("last", inputX), spec("max", inputX),
			spec("first", inputY), spec("last", inputY), spec("array_agg", inputX), distinctSpec("array_agg"),
			withCap(distinctSpec("count"), 1+random.IntN(80), random.IntN(3000)), distinctSpec("count"),
		}
		if seed < 15 { // these take most of the time
			specs = append([]aggregate.Spec{
				spec("median", inputX), withCap(spec("median", inputX), 1+random.IntN(60), 0),
				withCap(spec("mode", inputX), 1+random.IntN(80), 3000), withCap(spec("histogram", inputX), 60, 3000),
				orderedByY(spec("last", inputX), descending), byOwnValue(distinctSpec("string_agg"), ascending),
				withCap(orderedByY(spec("array_agg", inputX), ascending), 1+random.IntN(80), 3000),
			}, specs...)
		}
		live := newDriver(specs...)
		restored := newDriver(specs...)
		migrated := newDriver(specs[len(specs)-1])
		migration := aggregate.NewMigration(storedOf(t, specs), []int{len(specs) - 1})
		var held [testSlots]map[value.Value]bool

		for step := range int64(100) {
			slot := random.Uint32N(testSlots)
			other := (slot + 1) % testSlots
			if held[slot] == nil {
				held[slot] = map[value.Value]bool{}
			}
			for i := range random.Int64N(8) {
				x := randomValue(random, choices, longest)
				live.add(slot, event{x: x, y: value.Int(i), time: step + random.Int64N(20), position: step*8 + i})
				held[slot][x] = true
			}
			switch random.IntN(30) {
			case 0, 1:
				live.Merge(slot, other)
				for x := range held[other] {
					held[slot][x] = true
				}
				held[other] = nil
			case 2:
				live.Clear(slot)
				held[slot] = nil
			case 3:
				live.MarkUnsaved(slot)
			}

			changes := live.AppendChanges(nil, slot)
			restored.readChanges(t, changes, slot, nil)
			migrated.readChanges(t, changes, slot, migration)
			want := live.results(slot)
			if got := restored.results(slot); !slices.Equal(got, want) {
				t.Fatalf("with seed %d, step %d restores %v, want %v", seed, step, got, want)
			}
			if got := migrated.Result(0, slot).Bits; got != int64(len(held[slot])) {
				t.Fatalf("with seed %d, step %d counts %d values, want %d", seed, step, got, len(held[slot]))
			}
		}
	}
}

func (d *driver) readChanges(t *testing.T, changes []byte, slot uint32, m *aggregate.Migration) {
	t.Helper()
	r := wire.NewReader(changes)
	d.ReadChanges(r, slot, m)
	if err := r.End(); err != nil {
		t.Fatal(err)
	}
}

func TestClearedSetsGiveTheirMemoryToLaterOnes(t *testing.T) {
	d := newDriver(distinctSpec("count"))
	fillAndClear := func() (peak int) {
		for slot := range uint32(testSlots) {
			for n := range 2 + 12*int64(slot*slot) {
				d.add(slot, event{x: value.Int(n << 40)})
			}
		}
		peak = d.Bytes()
		d.ClearAll([]uint32{0, 1, 2, 3})
		return peak
	}

	peak := fillAndClear()
	fillAndClear()
	cleared := d.Bytes()
	spare := d.SpareTextBytes()
	for range 100 {
		fillAndClear()
	}
	if cleared >= peak || d.Bytes() != cleared || d.SpareTextBytes() != spare {
		t.Errorf("the Set has had %d bytes, then %d with %d spare, and now %d with %d spare",
			peak, cleared, spare, d.Bytes(), d.SpareTextBytes())
	}
}

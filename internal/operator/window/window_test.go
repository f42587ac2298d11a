package window

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/operatortest"
)

func newOperator(c operatortest.Config) operator.Operator { return New(c.Stage.Fixed, c.Spec) }

func FuzzRestore(f *testing.F) {
	fuzzer := operatortest.NewRestoreFuzzer(f, newOperator)
	for _, seed := range fuzzer.Seeds {
		f.Add(seed.Script, seed.First, seed.Second)
	}
	f.Fuzz(fuzzer.Check)
}

func TestScripts(t *testing.T) { operatortest.RunScripts(t, newOperator) }

// windowID names a key's window. Its start is in seconds.
type windowID struct {
	key   string
	start int
}

func describe(sums map[windowID]string) (lines []string) {
	for id, sum := range sums {
		lines = append(lines, fmt.Sprintf("%s from %d: %s", id.key, id.start, sum))
	}
	slices.Sort(lines)
	return lines
}

// The shapes cover gaps, slides that do not divide the width, and enough slides for partial merges.
func TestEachWindowsLastPaneHasTheEventsThatCameBeforeItExpired(t *testing.T) {
	shapes := [][2]int{{5, 5}, {2, 6}, {3, 7}, {5, 2}, {1, 8}, {2, 21}, {3, 40}}
	for seed := range uint64(3 * len(shapes)) {
		slide := shapes[seed/3][0]
		width := shapes[seed/3][1]
		lateness := []int{0, 0, 6}[seed%3]
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			compareWithModel(t, rand.New(rand.NewPCG(seed, 0)), slide, width, lateness)
		})
	}
}

// compareWithModel adds each event to each of its windows, with no bins. Durations are in seconds.
func compareWithModel(t *testing.T, random *rand.Rand, slide, width, lateness int) {
	script := []string{
		fmt.Sprintf("query SELECT k, sum(x) FROM e GROUP BY k, HOP(INTERVAL '%d' SECOND, INTERVAL '%d' SECOND)",
			slide, width),
		fmt.Sprintf("set lateness %ds", lateness),
	}
	sums := map[windowID]int{}
	watermark := -40
	for range 100 {
		watermark += random.IntN(3)
		at := watermark - 12 + random.IntN(30)
		key := fmt.Sprint("k", random.IntN(3))
		x := random.IntN(1000)
		script = append(script, fmt.Sprint("watermark ", watermark), fmt.Sprintf("event %d k=%s x=%d", at, key, x))

		for start := at - width + 1; start <= at; start++ {
			if start%slide == 0 && start+width > watermark-lateness {
				sums[windowID{key: key, start: start}] += x
			}
		}
	}

	want := map[windowID]string{}
	for id, sum := range sums {
		want[id] = fmt.Sprint(sum)
	}
	got := map[windowID]string{}
	for _, result := range operatortest.Run(t, newOperator, append(script, "flush")) {
		id := windowID{key: result.Key, start: int(result.Start / 1e6)}
		if got[id] != "" && result.Pane.Timing != operator.LatePane {
			t.Errorf("%v closes twice", id)
		}
		got[id] = result.Values[0]
	}
	operatortest.SameLines(t, describe(got), describe(want))
}

func TestTimersFireInOrderOfTimeAndThenOfSerial(t *testing.T) {
	type dueTimer struct {
		due int64
		timer
	}
	random := rand.New(rand.NewPCG(1, 0))
	queue := newTimerQueue()
	var model []dueTimer

	for now := range int64(40) {
		for slot := range uint32(random.IntN(1500)) {
			added := dueTimer{due: now + 1 + random.Int64N(3)}
			added.slot = slot
			added.serial = random.Uint64() >> (now % 4 * 8) // small serials crowd into one run
			queue.add(added.due, added.serial, added.slot)
			model = append(model, added)
		}
		slices.SortFunc(model, func(a, b dueTimer) int {
			return cmp.Or(cmp.Compare(a.due, b.due), cmp.Compare(a.serial, b.serial))
		})

		// Some timers stay behind, so that timers are also added while a list is firing.
		for len(model) > 0 && model[0].due <= now && random.IntN(1000) > 0 {
			if queue.earliest() != model[0].due {
				t.Fatalf("the earliest timer is due at %d, want %d", queue.earliest(), model[0].due)
			}
			if due, fired := queue.pop(); due != model[0].due || fired != model[0].timer {
				t.Fatalf("got %+v at %d, want %+v", fired, due, model[0])
			}
			model = model[1:]
		}
	}

	for range model {
		queue.pop()
	}
	if queue.earliest() != math.MaxInt64 || queue.capacity != cap(*queue.spare) {
		t.Errorf("the empty queue is due at %d, and has capacity for %d", queue.earliest(), queue.capacity)
	}
}

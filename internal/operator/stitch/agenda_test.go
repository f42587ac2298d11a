package stitch

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/operator"
)

func TestAnAgendaGivesTheLeastEntryWhateverIsAddedMeanwhile(t *testing.T) {
	for seed, spread := range []int64{1, 1 << 10, 1 << 21, 1 << 26} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		var a agenda
		var model []entry
		for round := range int64(40) {
			for range random.IntN(100) {
				added := entry{time: (round-20)*spread/8 + random.Int64N(spread), position: random.Int64(), slot: 1}
				a.add(added)
				model = append(model, added)
			}
			slices.SortFunc(model, compareEntries)
			count := len(model)
			if round < 39 {
				count = random.IntN(count + 1)
			}
			for _, want := range model[:count] {
				earliest := a.earliest()
				if got := a.take(); got != want || earliest != want.time {
					t.Fatalf("with the spread %d, got %v after the time %d, want %v", spread, got, earliest, want)
				}
			}
			model = model[count:]
		}
		if a.earliest() != operator.NotDue || a.capacity != 0 {
			t.Errorf("an empty agenda is due at %d, and has room for %d entries", a.earliest(), a.capacity)
		}
	}
}

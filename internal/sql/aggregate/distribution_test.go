package aggregate_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

func TestADistributionMatchesASortedSlice(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var list aggregate.Distribution
	var model []float64
	for step := range 20_000 {
		// The list grows to several chunks and shrinks to none, by turns.
		growing := step/2500%2 == 0
		if len(model) == 0 || growing == (random.IntN(10) > 0) {
			x := float64(random.IntN(900))
			index, _ := slices.BinarySearch(model, x)
			model = slices.Insert(model, index, x)
			list.Add(x, 1)
		} else {
			index := random.IntN(len(model))
			list.Add(model[index], -1)
			model = slices.Delete(model, index, index+1)
		}

		if len(model) == 0 {
			continue
		}
		if index := random.IntN(len(model)); list.At(int64(index)) != model[index] {
			t.Fatalf("at step %d, number %d is %v, want %v", step, index, list.At(int64(index)), model[index])
		}
	}
}

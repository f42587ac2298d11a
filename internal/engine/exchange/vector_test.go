package exchange

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/wire"
)

func throughVector(t *testing.T, integers []int64) vector {
	t.Helper()
	r := wire.NewReader(appendVector(nil, slices.Clone(integers)))
	v := readVector(r, len(integers))
	got := make([]int64, len(integers))
	v.expand(got)
	if r.End() != nil || !slices.Equal(got, integers) {
		t.Fatalf("%v came back as %v", integers, got)
	}
	return v
}

func TestAVectorHoldsAnyIntegers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 3000 {
		base := []int64{0, math.MinInt64, math.MaxInt64, random.Int64()}[random.IntN(4)]
		step := int64(random.Uint64()) >> random.IntN(65)
		shift := random.IntN(65)
		integers := make([]int64, 1+random.IntN(40))
		for i := range integers {
			integers[i] = base + int64(i)*step + int64(random.Uint64()>>shift)
		}
		throughVector(t, integers)
	}
}

func TestAVectorTakesTheNarrowestWidth(t *testing.T) {
	for span, width := range map[int64]int{0: 0, 255: 1, 256: 2, 65535: 2, 65536: 4, 1<<32 - 1: 4, 1 << 32: 8} {
		scattered := slices.Repeat([]int64{-9, span - 9}, 10)
		if v := throughVector(t, scattered); v.width != width || v.isDeltas {
			t.Errorf("a span of %d gave %+v", span, v)
		}

		rising := []int64{1 << 50}
		for _, delta := range scattered {
			rising = append(rising, rising[len(rising)-1]+1<<40+delta)
		}
		if v := throughVector(t, rising); v.width != width {
			t.Errorf("deltas with a span of %d gave %+v", span, v)
		}
	}
}

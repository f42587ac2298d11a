package slab

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAWheelGivesItsSlotsBackInTheOrderOfTheirBuckets(t *testing.T) {
	for seed := range uint64(24) {
		random := rand.New(rand.NewPCG(seed, 0))
		span := []int64{1, 1 << 10, 1 << 40}[seed%3]
		// With the longer strides, all buckets contend for one place in the ring.
		stride := []int64{1, span/4 + 1, span << 14, 1 << 55}[seed/3%4]
		wheel := NewWheel(span - 1)
		model := map[int64][]uint32{} // by start

		take := func() {
			start := slices.Min(slices.Collect(maps.Keys(model)))
			earliest := wheel.Earliest()
			slots, end := wheel.Take(nil)
			slices.Sort(slots)
			if earliest != start || end != start+span || !slices.Equal(slots, model[start]) {
				t.Fatalf("seed %d: [%d, %d) has %v, want %v from %d", seed, earliest, end, slots, model[start], start)
			}
			delete(model, start)
		}
		for slot := uint32(1); slot < 1500; slot++ {
			time := (random.Int64N(100) - 50) * stride
			wheel.Add(time, slot)
			model[time&^(span-1)] = append(model[time&^(span-1)], slot)
			if random.IntN(50) == 0 {
				take()
			}
		}
		for len(model) > 0 {
			take()
		}
		if wheel.Earliest() != math.MaxInt64 {
			t.Errorf("seed %d: an empty wheel has a bucket at %d", seed, wheel.Earliest())
		}
	}
}

func TestAWheelTakesFewBytesForASlotAndReusesThem(t *testing.T) {
	const (
		slots   = 50_000
		buckets = 1000
	)
	random := rand.New(rand.NewPCG(1, 0))
	wheel := NewWheel(0)
	for round := range int64(3) {
		for slot := range uint32(slots) {
			wheel.Add(round*buckets+random.Int64N(buckets), slot+1)
		}
		if wheel.Bytes() > 8*slots {
			t.Fatalf("in round %d, %d slots take %d bytes", round, slots, wheel.Bytes())
		}
		for wheel.Earliest() != math.MaxInt64 {
			wheel.Take(nil)
		}
	}
}

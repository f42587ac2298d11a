//go:build linux

package main

import (
	"slices"
	"testing"
)

func TestEachRoundHasEveryKindAndOverlapsShareNothing(t *testing.T) {
	threeRounds := func(seed uint64) (names []string) {
		s := newSchedule(&options{seed: seed, brokers: 3}, 0, kindNames())
		overlaps := 0
		for len(names) < 3*len(kinds) {
			faults := s.next()
			overlaps += len(faults) - 1
			if len(faults) > 1 && faults[0].resources&faults[1].resources != 0 {
				t.Errorf("%s overlaps %s", faults[0].name, faults[1].name)
			}
			for _, k := range faults {
				names = append(names, k.name)
			}
		}
		if overlaps == 0 {
			t.Error("no faults overlap")
		}
		return names
	}

	names := threeRounds(1)
	if !slices.Equal(names, threeRounds(1)) || slices.Equal(names, threeRounds(2)) {
		t.Error("the seed does not fix the schedule")
	}
	for round := range slices.Chunk(names, len(kinds)) {
		if len(slices.Compact(slices.Sorted(slices.Values(round)))) != len(kinds) {
			t.Errorf("a round lacks a kind: %v", round)
		}
	}
}

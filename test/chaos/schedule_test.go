//go:build linux

package main

import (
	"slices"
	"testing"
)

func TestEachRoundHasEveryKindAndOverlapsShareNothing(t *testing.T) {
	deal := func(seed uint64) (names []string) {
		s, err := newSchedule(&options{seed: seed, brokers: 3}, kindNames())
		if err != nil {
			t.Fatal(err)
		}
		overlaps := 0
		for len(names) < 3*len(kinds) {
			hand := s.deal()
			overlaps += len(hand) - 1
			if len(hand) > 1 && hand[0].takes&hand[1].takes != 0 {
				t.Errorf("%s overlaps %s", hand[0].name, hand[1].name)
			}
			for _, k := range hand {
				names = append(names, k.name)
			}
		}
		if overlaps == 0 {
			t.Error("no faults overlap")
		}
		return names
	}
	names := deal(1)
	if !slices.Equal(names, deal(1)) || slices.Equal(names, deal(2)) {
		t.Error("the seed does not fix the schedule")
	}
	for round := range slices.Chunk(names, len(kinds)) {
		if len(slices.Compact(slices.Sorted(slices.Values(round)))) != len(kinds) {
			t.Errorf("a round lacks a kind: %v", round)
		}
	}
}

package slab

import (
	"slices"
	"testing"
)

func TestABitsetMayGrowWhileItIsDrained(t *testing.T) {
	var b Bitset
	b.Grow(4)
	for slot := range uint32(4) {
		b.Add(slot)
	}

	var drained []uint32
	for slot := range b.Drain() {
		b.Grow(1024 << slot)
		drained = append(drained, slot)
	}
	drained = slices.AppendSeq(drained, b.Drain())
	if !slices.Equal(drained, []uint32{0, 1, 2, 3}) {
		t.Errorf("two drains yielded %v", drained)
	}
}

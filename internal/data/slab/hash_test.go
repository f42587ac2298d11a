package slab

import (
	"fmt"
	"slices"
	"testing"
)

func TestEveryByteOfAKeyAndItsLengthCountInItsHash(t *testing.T) {
	hashes := map[uint32]bool{}
	keys := 0
	for length := range 20 {
		for changed := range length + 1 {
			key := make([]byte, length+1)
			key[changed] = 1
			hashes[Hash(string(key[:length]))] = true
			keys++
		}
	}
	const byChance = 1
	if len(hashes) < keys-byChance {
		t.Errorf("%d keys have %d hashes", keys, len(hashes))
	}
}

func TestCountedKeysSpreadOverAnIndex(t *testing.T) {
	const (
		parts      = 64
		keysInPart = 200 // with a standard deviation of 14
	)
	for _, format := range []string{"%04x", "%07d", "user-%d", "%d-of-the-ids", "%016d"} {
		counts := make([]int, parts)
		for i := range parts * keysInPart {
			counts[uint64(Hash(fmt.Sprintf(format, i)))*parts>>32]++
		}
		if slices.Min(counts) < keysInPart/2 || slices.Max(counts) > keysInPart*3/2 {
			t.Errorf("keys like %q fall into an index's parts as %v", format, counts)
		}
	}
}

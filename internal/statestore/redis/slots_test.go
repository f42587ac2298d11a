package redis

import "testing"

func TestHashSlotsAreThoseOfRedisCluster(t *testing.T) {
	// CLUSTER KEYSLOT gives these.
	for key, want := range map[string]int{"123456789": 12739, "foo": 12182, "a{foo}{b}": 12182, "": 0} {
		if got := hashSlot(key); got != want {
			t.Errorf("%q has the slot %d, not %d", key, got, want)
		}
	}
	if hashSlot("{}{foo}") == hashSlot("foo") || hashSlot("{foo") == hashSlot("foo") {
		t.Error("an empty or open hash tag counts")
	}
}

func TestEachHashSlotHasATag(t *testing.T) {
	for slot, tag := range slotTags() {
		if got := hashSlot("a:{" + tag + "}:b"); got != slot {
			t.Fatalf("the tag %q of slot %d gives %d", tag, slot, got)
		}
	}
	if got := slotTags()[0]; got != "3560" {
		t.Errorf("slot 0 has the tag %s, so stored keys would not be found", got)
	}
}

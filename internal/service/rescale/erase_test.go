package rescale_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAKeyThatIsErasedAfterAnUndoneRescaleLeavesTheJournal(t *testing.T) {
	t.Parallel()
	g := newGroup(testbed.Embedded(t), "FORGET_WHEN=type = 'forget'", "SHUFFLE_PARTITIONS=2")
	event := func(key, kind string) *kgo.Record {
		return kgo.KeyStringRecord(key, `{"user_id":"`+key+`","ts":1735689600,"type":"`+kind+`"}`)
	}
	partitionsWith := func(key string) int {
		partitions := map[int32]bool{}
		for _, r := range g.Read(g.Journal()) {
			if strings.Contains(string(r.Value), key) {
				partitions[r.Partition] = true
			}
		}
		return len(partitions)
	}
	keys := []string{"leaver-a", "leaver-b", "leaver-c", "leaver-d"}
	for _, key := range keys {
		g.Produce(event(key, "click"))
	}
	g.run().killRescale(1, after("mirrored"))
	copied := slices.IndexFunc(keys, func(key string) bool { return partitionsWith(key) > 1 })
	if copied < 0 {
		t.Fatal("no key was copied to another task's partition")
	}
	testbed.Mentions(t, g.rescale(2), "Undoing")

	g.Produce(event(keys[copied], "forget"))
	g.run()
	if left := partitionsWith(keys[copied]); left > 0 {
		t.Errorf("%d of the journal's partitions still have the key", left)
	}
}

package engine_test

import (
	"runtime/metrics"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/task"
)

// storedTask is one task of a fixture.
type storedTask struct {
	config     *task.Config
	partition  record.Partition
	chain      [][]byte
	identities []plan.Identity
}

func allocatedBytes() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// FuzzRestore replaces one checkpoint in the chain of a fixture's task. Between them, the fixtures have every
// operator, accumulator and kind of section.
func FuzzRestore(f *testing.F) {
	var tasks []storedTask
	for _, path := range fixturePaths(f) {
		d := readFixture(f, path).open(f)
		d.job.MaxSlots = 1 << 12
		for _, partition := range d.layout.Partitions() {
			store := d.stores[partition]
			for position, checkpoint := range store.chain {
				f.Add(uint8(len(tasks)), uint8(position), checkpoint)
			}
			tasks = append(tasks, storedTask{
				config:     d.config,
				partition:  partition,
				chain:      store.chain,
				identities: store.identities,
			})
		}
	}

	f.Fuzz(func(t *testing.T, number, position uint8, checkpoint []byte) {
		stored := tasks[int(number)%len(tasks)]
		chain := slices.Clone(stored.chain)
		chain[int(position)%len(chain)] = checkpoint

		before := allocatedBytes()
		restored := task.New(stored.config, stored.partition)
		if err := restored.Restore(stored.identities, slices.Values(chain)); err == nil {
			restored.Status()
			restored.Checkpointer().AppendChanges(nil)
		}
		const generous = 64 << 20
		if allocated := allocatedBytes() - before; allocated > generous+1000*uint64(len(checkpoint)) {
			t.Errorf("a checkpoint of %d bytes took %d MiB", len(checkpoint), allocated>>20)
		}
	})
}

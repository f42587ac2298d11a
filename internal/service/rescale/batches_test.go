package rescale

import (
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestBatchesFitTheRoomAndReadFewOrigins(t *testing.T) {
	t.Parallel()
	pipe, _, err := pipeline.Load(testbed.Environ("KEY=k", "TIME=t"))
	testbed.Must(t, err)
	configOf := func(receivers int32) *task.Config {
		layout := task.Layout{Inputs: record.Topic{Name: "in", Partitions: 8}.AllPartitions()}
		if receivers > 0 {
			layout.Shuffles = []task.Shuffle{task.NewShuffle(record.Topic{Name: "shuffle", Partitions: receivers}, 0)}
		}
		return pipe.TaskConfig(layout, func(string) int { return 1 << 20 })
	}

	const taskBytes = 100 << 20
	for _, c := range []struct {
		from, to       int32
		room           int64
		batches, loads int
	}{
		{from: 8, to: 32, room: 4 << 30, batches: 8, loads: 8},
		{from: 8, to: 2, room: 4 << 30, batches: 2, loads: 8},
		{from: 8, to: 32, room: 220 << 20, batches: 16, loads: 16},
		{from: 0, to: 32, room: 4 << 30, batches: 1, loads: 8},
		{from: 0, to: 32, room: 450 << 20, batches: 4, loads: 32},
	} {
		move := task.Rescale{From: configOf(c.from), To: configOf(c.to)}
		claims := resume.Claims{}
		for _, partition := range move.From.Layout.Stateful() {
			claims[partition] = statestore.Pointer{Memory: taskBytes, BaseBytes: taskBytes / 4}
		}

		var built []record.Partition
		loads := 0
		batches := planBatches(move, move.To.Layout.Receivers(), claims, c.room, 4)
		for _, b := range batches {
			built = append(built, b.receivers...)
			loads += len(b.origins)
			if b.bytes > c.room {
				t.Errorf("with %+v, a batch takes %d bytes", c, b.bytes)
			}
		}
		if len(batches) != c.batches || loads != c.loads || !slices.Equal(built, move.To.Layout.Receivers()) {
			t.Errorf("with %+v, %d batches load %d origins and build %v", c, len(batches), loads, built)
		}
	}
}

package preview

import (
	"context"
	"sync"

	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/pipeline/tableset"
	"github.com/sessionizer/sessionizer/internal/task"
)

// joins is the tables that the query joins. A preview has no commits, so it tells them how far its tasks have got.
type joins struct {
	*tableset.Set

	mu       sync.Mutex
	progress tableset.Progress // is replaced, and never changed
}

// newJoins loads nothing yet. The caller must Close the result.
func newJoins(pipe *pipeline.Pipeline, admin *broker.Admin, options Options, warnings *notice.Log) (*joins, error) {
	j := &joins{}
	tables, err := tableset.New(pipe, tableset.Options{
		Dialer:   pipe.Dialer().WithWarnings(warnings.Throttle),
		Admin:    admin,
		Memory:   pipe.Kafka.Fetch.Memory,
		Logger:   options.Logger,
		Warnings: warnings,
		Progress: j.lastProgress,
	})
	j.Set = tables
	return j, err
}

func (j *joins) noteProgress(set *task.Set) {
	if !j.HasTopics() {
		return
	}
	progress := tableset.Progress{}
	for _, t := range set.Tasks() {
		progress[t.Partition()] = tableset.Position{
			Offset:    t.Position(),
			Watermark: t.Time().Watermark,
			Held:      t.Stats().Size.Held(),
		}
	}

	j.mu.Lock()
	defer j.mu.Unlock()
	j.progress = progress
}

func (j *joins) lastProgress(context.Context) (tableset.Progress, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.progress, nil
}

// Package resume finds what a group has stored, decides whether that fits the pipeline, and restores tasks from it.
//
// At start-up, ReadClaims finds the tasks that have run before, ReadTopology lays the group's tasks
// out around them, and Policy.CheckHistory refuses a pipeline that does not belong in the group.
// A Restorer then builds each task that the replica is given, and checks that task again.
//
// Nothing here commits. The only write is of checkpoints that Redis has lost, from the journal.
// An error that waiting cannot mend is retry.Fatal, and says what the user can do.
package resume

import (
	"context"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// Cluster is the part of a broker.Admin that a restore needs, so that a simulation can stand in for it.
type Cluster interface {
	Committed(ctx context.Context, group string, partitions ...record.Partition) (broker.Commits, error)
	LastCommitted(ctx context.Context, group string, partitions ...record.Partition) (broker.Commits, error)
	Bounds(ctx context.Context, partition record.Partition) (start, end int64, err error)
	OffsetsAt(ctx context.Context, at time.Time, topics ...string) (broker.Offsets, error)
	ReadCommitted(ctx context.Context, partition record.Partition, from, to int64, yield func(broker.Record)) error
}

// concurrentReads is how many partitions of the journal are read at once. So are chains, unless there are more cores.
const concurrentReads = 4

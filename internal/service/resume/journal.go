package resume

import (
	"context"
	"fmt"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// journal reads one task's partition of the group's journal.
type journal struct {
	kafka     Cluster
	group     string
	partition record.Partition
}

func openJournal(kafka Cluster, pipe *pipeline.Pipeline, number int32) journal {
	partition := record.Partition{Topic: pipe.JournalTopic(), Number: number}
	return journal{kafka: kafka, group: pipe.Group, partition: partition}
}

func (j journal) bounds(ctx context.Context) (start, end int64, err error) {
	return j.kafka.Bounds(ctx, j.partition)
}

// journalEntry is what the last journal record of a checkpoint says.
type journalEntry struct {
	task    record.Partition
	pointer statestore.Pointer
}

// lastEntry reads the last committed record among the offsets [start, end). It returns nil if there is none.
func (j journal) lastEntry(ctx context.Context, start, end int64) (*journalEntry, error) {
	// The last offsets may hold only markers and aborted records, so ever longer ranges are read backwards.
	for length := int64(4); end > start; length *= 4 {
		var last *broker.Record
		err := j.kafka.ReadCommitted(ctx, j.partition, max(start, end-length), end, func(r broker.Record) { last = &r })
		if err != nil {
			return nil, err
		}
		if last != nil {
			return j.parseEntry(last)
		}
		end -= length
	}
	return nil, nil
}

func (j journal) parseEntry(last *broker.Record) (*journalEntry, error) {
	key := string(last.Key)
	owner, isChunk := statestore.TaskOf(key)
	if !isChunk || !strings.HasPrefix(key, statestore.KeyPrefix(j.group)) {
		return nil, retry.Fatal(fmt.Errorf("topic %s has records that this service did not write, "+
			"so it cannot be the group's journal; set another SESSIONIZER_GROUP", j.partition.Topic))
	}

	var metadata string
	for _, header := range last.Headers {
		if header.Key == statestore.PointerHeader {
			metadata = string(header.Value)
		}
	}
	pointer, err := statestore.ParsePointer(metadata)
	if err != nil {
		return nil, retry.Fatal(fmt.Errorf("the last record of %s cannot be read: %w", j.partition, err))
	}
	if !statestore.RepeatsPointer(last.Value, pointer) {
		pointer.JournalLast = last.Offset // a record cannot hold its own offset
	}
	return &journalEntry{task: owner, pointer: pointer}, nil
}

// chunks yields the chunks that the journal still has among the offsets first to last, both inclusive.
func (j journal) chunks(first, last int64) statestore.Journal {
	return func(ctx context.Context, yield func(statestore.Chunk) bool) error {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		start, end, err := j.bounds(ctx)
		if err != nil {
			return err
		}
		wanted := true
		return j.kafka.ReadCommitted(ctx, j.partition, max(start, first), min(end, last+1), func(r broker.Record) {
			wanted = wanted && yield(statestore.Chunk{Key: string(r.Key), Value: r.Value})
			if !wanted {
				stop()
			}
		})
	}
}

// readChunks returns what chunks yields. It suits only a short range.
func (j journal) readChunks(ctx context.Context, first, last int64) (statestore.Backup, error) {
	chunks := statestore.Backup{}
	return chunks, j.chunks(first, last)(ctx, func(chunk statestore.Chunk) bool {
		chunks[chunk.Key] = chunk.Value
		return true
	})
}

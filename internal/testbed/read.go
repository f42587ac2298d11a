package testbed

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// ReadCommitted yields a topic's committed records, up to its present end. It
// waits for the transactions that are open now.
func ReadCommitted(ctx context.Context, broker, topic string, yield func(*kgo.Record)) error {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(broker),
		kgo.ConsumeTopics(topic),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(), // A partition's last offset may be a transaction's marker.
		kgo.FetchMaxWait(100*time.Millisecond),
	)
	if err != nil {
		return err
	}
	defer client.Close()

	starts, startErr := kadm.NewClient(client).ListStartOffsets(ctx, topic)
	ends, endErr := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	if err := errors.Join(startErr, endErr, starts.Error(), ends.Error()); err != nil {
		return err
	}
	unread := map[int32]int64{} // the end offset of each partition that has records left
	for partition, end := range ends[topic] {
		if end.Offset > starts[topic][partition].Offset {
			unread[partition] = end.Offset
		}
	}

	for len(unread) > 0 {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return err
		}
		for record := range fetches.RecordsAll() {
			if record.Offset+1 >= unread[record.Partition] {
				delete(unread, record.Partition)
			}
			if !record.Attrs.IsControl() {
				yield(record)
			}
		}
	}
	return nil
}

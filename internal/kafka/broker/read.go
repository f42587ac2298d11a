package broker

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Record is one that ReadCommitted has read. It stays valid.
type Record struct {
	Offset     int64
	Key, Value []byte
	Headers    []kgo.RecordHeader
}

// ReadCommitted yields the committed records among the offsets [from, to) of a partition
// that only transactions write to. Those offsets must exist.
func (a *Admin) ReadCommitted(ctx context.Context, p record.Partition, from, to int64, yield func(Record)) error {
	if from >= to {
		return nil
	}
	client, err := a.dialer.Client(kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.ConsumeResetOffset(kgo.NoResetOffset()), kgo.FetchMaxBytes(4<<20), kgo.FetchMaxPartitionBytes(4<<20),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{p.Topic: {p.Number: kgo.NewOffset().At(from)}}))
	if err != nil {
		return err
	}
	defer client.Close()
	for {
		// Long enough for a dead writer's transaction to time out.
		polling, cancel := context.WithTimeout(ctx, 30*time.Second)
		fetches := client.PollFetches(polling)
		cancel()
		if err := fetches.Err(); err != nil {
			return Failed("reading "+p.String(), OnTopic(Read, p.Topic).Explain(err))
		}
		for r := range fetches.RecordsAll() {
			if !r.Attrs.IsControl() && r.Offset < to {
				yield(Record{Offset: r.Offset, Key: r.Key, Value: r.Value, Headers: r.Headers})
			}
			if r.Offset >= to-1 {
				return nil
			}
		}
	}
}

package broker

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/batch"
)

// Record is a record that ReadCommitted has read. Its bytes stay valid after the call.
type Record struct {
	Offset     int64
	Key, Value []byte
	Headers    []kgo.RecordHeader
}

const (
	readFetchBytes = 4 << 20
	// readPollTimeout is long enough for a dead producer's transaction to time out.
	readPollTimeout = 30 * time.Second
)

// ReadCommitted yields the committed records among the offsets [from, to) of a partition that only transactions
// write to. Those offsets must exist.
func (a *Admin) ReadCommitted(ctx context.Context, p record.Partition, from, to int64, yield func(Record)) error {
	fill := func(client *kgo.Client, cursor *batch.Cursor) (bool, error) { return true, a.fill(ctx, client, cursor) }
	return a.readRuns(p, from, to, fill, func(records []record.Record) bool {
		for _, r := range records {
			yield(newRecord(r))
		}
		return true
	})
}

// fillFunc gives an empty cursor the next fetch, and reports whether the partition may have more to read.
type fillFunc func(*kgo.Client, *batch.Cursor) (hasMore bool, _ error)

// readRuns yields runs of the committed records among the offsets [from, to), until yield returns false.
func (a *Admin) readRuns(p record.Partition, from, to int64, fill fillFunc, yield func([]record.Record) bool) error {
	if from >= to {
		return nil
	}
	start := map[string]map[int32]kgo.Offset{p.Topic: {p.Number: kgo.NewOffset().At(from)}}
	client, err := a.dialer.Consumer(
		kgo.ConsumePartitions(start),
		kgo.FetchMaxBytes(readFetchBytes),
		kgo.FetchMaxPartitionBytes(readFetchBytes),
	)
	if err != nil {
		return err
	}
	defer client.Close()

	cursor := batch.NewCursor(p, from)
	for cursor.Next() < to {
		if cursor.Empty() {
			hasMore, err := fill(client, cursor)
			if err != nil || !hasMore {
				return Failed("reading "+p.String(), OnTopic(Read, p.Topic).Explain(err))
			}
		}
		run, err := cursor.ReadAlone(a.dialer.Limits())
		if err != nil && cursor.Next() < to {
			return err
		}
		run.Truncate(to)
		if records := run.Records(); len(records) > 0 && !yield(records) {
			return nil
		}
	}
	return nil
}

// fill gives a cursor the next fetch, if one comes, of a client that reads only the cursor's partition.
func (a *Admin) fill(ctx context.Context, client *kgo.Client, cursor *batch.Cursor) error {
	polling, cancel := context.WithTimeout(ctx, readPollTimeout)
	defer cancel()
	fetches := client.PollFetches(polling)

	// A throttled fetch gives nothing. To give up would spend the quota on the same records again.
	isThrottled := a.dialer.throttles.Of(Fetches).Within(readPollTimeout/2, time.Now())
	if isThrottled && ctx.Err() == nil && errors.Is(fetches.Err(), context.DeadlineExceeded) {
		return nil
	}
	fetches.EachRecord(cursor.Add)
	return cursor.Explain(fetches.Err(), a.dialer.Limits())
}

func newRecord(r record.Record) Record {
	converted := Record{Offset: r.Offset, Key: r.Key, Value: r.Value}
	for _, header := range r.Headers {
		converted.Headers = append(converted.Headers, kgo.RecordHeader(header))
	}
	return converted
}

// Limits returns how much memory reading may take.
func (d Dialer) Limits() batch.Limits { return batch.Limits{Memory: d.Fetch.Memory} }

// Consumer is Client for a client that reads committed records, and never resets an offset. It fetches envelopes,
// which a batch.Cursor unpacks.
func (d Dialer) Consumer(options ...kgo.Opt) (*kgo.Client, error) {
	dial := (&net.Dialer{Timeout: dialTimeout}).DialContext
	if d.TLS {
		dial = d.dialTLS
	}
	return d.For(Fetches).Client(append(d.Limits().ClientOptions(dial), options...)...)
}

package broker

import (
	"bytes"
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/batch"
	"github.com/sessionizer/sessionizer/internal/kafka/fetch"
)

const (
	defaultFetchWait = 250 * time.Millisecond
	defaultIdleWait  = 2 * time.Second
	minFetchesToIdle = 32
)

// Limits returns how much memory reading may take.
func (d Dialer) Limits() batch.Limits { return batch.Limits{Memory: d.Fetch.Memory} }

// Fetcher returns a Fetcher for partitions of some topics. A fetch has usualBytes, unless the Dialer's options call
// for another size. The caller must Close it.
func (d Dialer) Fetcher(topics []string, usualBytes int32, linger time.Duration) (*fetch.Fetcher, error) {
	tuned := d.Fetch
	defaultBytes := min(max(usualBytes, 2*tuned.PartitionBytes, 2*tuned.MinBytes), MaxFetchBytes)
	fetchBytes := cmp.Or(tuned.MaxBytes, defaultBytes)
	maxWait := cmp.Or(tuned.MaxWait, defaultFetchWait)
	var idleWait time.Duration
	// A long wait would delay records that are fewer than MinBytes, or other brokers that wait for their turn.
	if maxWait == defaultFetchWait && tuned.MinBytes <= 1 && d.Limits().Fetches() >= minFetchesToIdle {
		idleWait = defaultIdleWait
	}
	return fetch.New(d.For(Fetches).Client, fetch.Options{
		Topics:         topics,
		Rack:           tuned.Rack,
		MaxBytes:       fetchBytes,
		PartitionBytes: cmp.Or(tuned.PartitionBytes, fetchBytes/2),
		MinBytes:       cmp.Or(tuned.MinBytes, 1),
		MaxWait:        maxWait,
		IdleWait:       idleWait,
		Linger:         linger,
		Limits:         d.Limits(),
	})
}

// Record is a record that ReadCommitted has read. Its bytes stay valid after the call.
type Record struct {
	Offset     int64
	Key, Value []byte
	Headers    []kgo.RecordHeader
}

// ReadCommitted is Scan for a caller that keeps the records.
func (a *Admin) ReadCommitted(ctx context.Context, p record.Partition, from, to int64, yield func(Record)) error {
	return a.Scan(ctx, p, from, to, func(records []record.Record) bool {
		for _, r := range records {
			yield(newRecord(r))
		}
		return true
	})
}

func newRecord(r record.Record) Record {
	copied := Record{Offset: r.Offset, Key: bytes.Clone(r.Key), Value: bytes.Clone(r.Value)}
	for _, header := range r.Headers {
		copied.Headers = append(copied.Headers, kgo.RecordHeader{Key: header.Key, Value: bytes.Clone(header.Value)})
	}
	return copied
}

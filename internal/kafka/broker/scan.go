package broker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/batch"
)

// scanPollTimeout is how long a Scan waits for a fetch before it looks whether compaction has removed the rest.
const scanPollTimeout = time.Second

// Scan yields runs of the committed records among the offsets [from, to) of any partition, until yield returns false.
// It waits for the transactions that are open there. A run is valid until yield returns.
func (a *Admin) Scan(ctx context.Context, p record.Partition, from, to int64, yield func([]record.Record) bool) error {
	fill := func(client *kgo.Client, cursor *batch.Cursor) (bool, error) {
		return a.fillBefore(ctx, client, cursor, p, to)
	}
	return a.readRuns(p, from, to, fill, yield)
}

// fillBefore gives a cursor the next fetch. It reports false if the partition has nothing more before an offset.
func (a *Admin) fillBefore(
	ctx context.Context, client *kgo.Client, cursor *batch.Cursor, p record.Partition, to int64,
) (hasMore bool, _ error) {
	began := time.Now()
	for {
		polling, cancel := context.WithTimeout(ctx, scanPollTimeout)
		fetches := client.PollFetches(polling)
		cancel()
		if ctx.Err() != nil || !errors.Is(fetches.Err(), context.DeadlineExceeded) {
			fetches.EachRecord(cursor.Add)
			return true, cursor.Explain(fetches.Err(), a.dialer.Limits())
		}

		emptyTo, err := a.EmptyTail(ctx, p, cursor.Next())
		if err != nil || emptyTo >= to {
			return false, err
		}
		isThrottled := a.dialer.throttles.Of(Fetches).Within(readPollTimeout/2, time.Now())
		if !isThrottled && time.Since(began) > readPollTimeout {
			return false, fmt.Errorf("nothing has come from offset %d for %s; a producer may have left a transaction open",
				cursor.Next(), readPollTimeout)
		}
	}
}

// First returns the first committed record among the offsets [from, to) of a partition, without its key, its value
// and its headers.
func (a *Admin) First(
	ctx context.Context, p record.Partition, from, to int64,
) (first record.Record, found bool, _ error) {
	err := a.Scan(ctx, p, from, to, func(records []record.Record) bool {
		first = record.Record{Offset: records[0].Offset, Time: records[0].Time}
		found = true
		return false
	})
	return first, found, err
}

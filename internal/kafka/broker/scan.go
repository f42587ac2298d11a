package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/fetch"
)

const (
	scanFetchBytes = 4 << 20
	// scanTimeout is long enough for a dead producer's transaction to time out.
	scanTimeout = 30 * time.Second
)

// Scan yields runs of the committed records among the offsets [from, to) of a partition, until yield returns false.
// It waits for the transactions that are open there. A run is valid until yield returns.
func (a *Admin) Scan(ctx context.Context, p record.Partition, from, to int64, yield func([]record.Record) bool) error {
	if from >= to {
		return nil
	}
	dialer := a.dialer
	dialer.Fetch = Fetch{MaxBytes: scanFetchBytes, PartitionBytes: scanFetchBytes, Memory: dialer.Fetch.Memory}
	fetcher, err := dialer.Fetcher([]string{p.Topic}, scanFetchBytes, 0)
	if err != nil {
		return err
	}
	defer fetcher.Close()
	fetcher.Start(p, from, to)

	s := &scan{fetcher: fetcher, throttles: dialer.throttles, position: from}
	for s.position < to {
		run, err := s.nextRun(ctx)
		if err != nil {
			return Failed("reading "+p.String(), OnTopic(Read, p.Topic).Explain(err))
		}
		isLast := run.Truncate(to)
		for run.Len() > 0 {
			records, next, err := run.Peek(math.MaxInt)
			if err != nil || len(records) > 0 && !yield(records) {
				return err
			}
			run.DropBefore(next)
			s.position = next
		}
		if isLast {
			break
		}
	}
	return nil
}

// scan is the reading of one partition.
type scan struct {
	fetcher   *fetch.Fetcher
	throttles *Throttles
	position  int64
	taken     []fetch.Fetched
}

// nextRun waits for the offsets from the position on.
func (s *scan) nextRun(ctx context.Context) (record.Run, error) {
	timeout := time.NewTicker(scanTimeout)
	defer timeout.Stop()
	var stall error
	for {
		for len(s.taken) > 0 {
			next := s.taken[0]
			s.taken[0] = fetch.Fetched{}
			s.taken = s.taken[1:]
			if !errors.Is(next.Err, fetch.ErrStalled) {
				return next.Records, next.Err
			}
			stall = next.Err
		}

		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-s.fetcher.Arrived():
			s.taken = s.fetcher.Take(nil)
		case now := <-timeout.C:
			// A throttled fetch gives nothing. To give up would spend the quota on the same records again.
			if !s.throttles.Of(Fetches).Within(scanTimeout/2, now) {
				return nil, cmp.Or(stall, fmt.Errorf(
					"nothing has come from offset %d for %s; a producer may have left a transaction open",
					s.position, scanTimeout))
			}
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

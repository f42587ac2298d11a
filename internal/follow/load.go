package follow

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/kafka/fetch"
	"github.com/sessionizer/sessionizer/internal/sql/table"
)

const (
	batchRecords = 1024
	// schemaPoll is the time between tries of a record whose schema is pending. The registry's signal that it has
	// answered has one receiver, which is the loop that reads the events.
	schemaPoll = 10 * time.Millisecond

	// freeHistoryBytes is how much a table's earlier versions may take before any is dropped. So a table that seldom
	// changes serves a straggler of any age.
	freeHistoryBytes = 8 << 20
	// trimInterval is the least time between two questions for the horizon, unless memory has run out.
	trimInterval = 5 * time.Second
)

// takeFetched gives the tables all that has been fetched.
func (f *Follower) takeFetched(ctx context.Context) error {
	for _, fetched := range f.fetcher.Take(nil) {
		t := f.topic(fetched.Partition.Topic)
		if err := t.checkID(fetched.TopicID); err != nil {
			return err
		}
		if err := f.handleFailure(ctx, t, fetched.Partition, fetched.Err); err != nil {
			return err
		}
		if err := f.takeRun(ctx, t, fetched.Partition, fetched.Records); err != nil {
			return err
		}
	}

	if time.Since(f.trimmedAt) >= trimInterval && f.hasMuchHistory() {
		f.trim(ctx, false)
	}
	return nil
}

// handleFailure returns an error only if the partition cannot be read on.
func (f *Follower) handleFailure(ctx context.Context, t *topic, partition record.Partition, failure error) error {
	switch {
	case failure == nil:
		return nil
	case errors.Is(failure, kerr.OffsetOutOfRange):
		return f.skipToStart(ctx, t, partition)
	case errors.Is(failure, fetch.ErrTruncated):
		return errLostRows(partition)
	case !errors.Is(failure, fetch.ErrUnsureOfGap): // even a missing right only keeps the partition from its end
		failure = broker.Failed("reading table "+partition.String(), broker.OnTopic(broker.Read, t.name).Explain(failure))
	}
	if retry.IsFatal(failure) {
		return failure
	}
	f.Warnings.Warn("cannot read a table's topic; trying again", "partition", partition.String(), "error", failure)
	return nil
}

func errLostRows(partition record.Partition) error {
	return retry.Fatal(fmt.Errorf(
		"%s has lost rows that its table had read; a restart loads what is there now", partition))
}

// skipToStart goes on from the first offset that a partition still has, as a restart would.
func (f *Follower) skipToStart(ctx context.Context, t *topic, partition record.Partition) error {
	var start int64
	err := f.persist(ctx, func() (err error) {
		start, _, err = f.Admin.Bounds(ctx, partition)
		return err
	})
	if err != nil {
		return err
	}

	position := t.positions[partition.Number]
	if start <= position {
		return errLostRows(partition)
	}
	if position > 0 {
		f.Warnings.Warn("records of a table's topic were deleted before they could be read",
			"partition", partition.String(), "offsets", start-position)
	}
	t.positions[partition.Number] = start
	f.fetcher.Start(partition, start, math.MaxInt64)
	return nil
}

func (f *Follower) takeRun(ctx context.Context, t *topic, from record.Partition, run record.Run) error {
	for run.Len() > 0 {
		records, next, err := run.Peek(batchRecords)
		if err != nil {
			return retry.Fatal(fmt.Errorf("reading table %s: %w", t.name, err))
		}
		for _, l := range t.loaders {
			if err := f.add(ctx, t, l, from, records); err != nil {
				return err
			}
		}
		run.DropBefore(next)
		t.positions[from.Number] = next
	}
	return nil
}

// add gives one table some records. It waits for their schemas, and drops old versions before it gives up for lack of
// memory.
func (f *Follower) add(ctx context.Context, t *topic, l *loader, from record.Partition, records []record.Record) error {
	for len(records) > 0 && ctx.Err() == nil {
		if f.MaxBytes != nil {
			others := f.bytes() - l.Bytes()
			l.SetLimit(max(f.MaxBytes()-others, 1))
		}
		progress, err := l.AddRecords(from, records)
		l.count(from, records, progress)
		if err := f.handleBad(t, l, from, records, progress.Rejected); err != nil {
			return err
		}
		records = records[progress.Records:]

		_, isTooLarge := errors.AsType[*table.TooLargeError](err)
		switch {
		case isTooLarge && !l.wasTooLarge:
			f.trim(ctx, true)
		case err != nil:
			return retry.Fatal(err)
		case progress.Waiting != nil:
			f.awaitSchema(ctx, t, progress.Waiting, records[0].Origin(from))
		}
		l.wasTooLarge = isTooLarge
	}
	return ctx.Err()
}

// bytes returns the memory of all the tables.
func (f *Follower) bytes() (sum int) {
	for _, t := range f.topics {
		for _, l := range t.loaders {
			sum += l.Bytes()
		}
	}
	return sum
}

// handleBad applies the policy to the records that a table has left out.
func (f *Follower) handleBad(
	t *topic, l *loader, from record.Partition, records []record.Record, rejected []decode.Unread,
) error {
	for _, bad := range rejected {
		if f.StopsAtBadRecord {
			return retry.Fatal(fmt.Errorf("table %s has a bad record at %s, and SESSIONIZER_BAD_DATA is fail; "+
				"with any other choice the record is left out", t.name, l.firstBad))
		}
		if logger := f.Warnings.Admit("bad record in table " + t.name); logger != nil {
			logger.Warn("a bad record in a table's topic is left out, so its key keeps the row that it had",
				"topic", t.name, "origin", records[bad.Row].Origin(from), "cause", bad.Reason, "detail", bad.Detail)
		}
	}
	t.badRecords.Store(max(t.badRecords.Load(), l.rejected))
	return nil
}

func (f *Follower) awaitSchema(ctx context.Context, t *topic, pending *format.Pending, origin string) {
	t.setObstacle("the schema registry has yet to give the schema of its next record")
	if pending.Failure != nil {
		f.Warnings.Warn("cannot get the schema of a table's record; events wait, and the registry is asked again",
			"schema", pending.ID.String(), "subject", pending.ID.Subject, "origin", origin, "error", pending.Failure)
	}
	retry.Sleep(ctx, schemaPoll)
}

// hasMuchHistory reports whether the earlier versions of some table are worth dropping.
func (f *Follower) hasMuchHistory() bool {
	for _, t := range f.topics {
		for _, l := range t.loaders {
			stats := l.Stats()
			if stats.Bytes/max(stats.Versions, 1)*(stats.Versions-stats.Rows) > freeHistoryBytes {
				return true
			}
		}
	}
	return false
}

// trim drops the versions that no expected event can see.
func (f *Follower) trim(ctx context.Context, isOutOfMemory bool) {
	horizon, known := f.Horizon(ctx, isOutOfMemory)
	f.trimmedAt = time.Now()
	if !known {
		return
	}
	for _, t := range f.topics {
		for _, l := range t.loaders {
			l.Trim(horizon)
		}
	}
}

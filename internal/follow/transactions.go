package follow

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// A partition can be read only as far as its first open transaction. That may have been committed already, with its
// markers on their way, and others' committed rows may lie behind it. So the load waits until it ends. Later a table
// must not hold time back, so events wait for each transaction only briefly, and only once.

const (
	// transactionWait is how long events wait for a transaction to end.
	transactionWait = time.Second
	// longTransaction is how long a transaction may stay open before that is worth a mention. It is the default timeout
	// of Kafka's producers.
	longTransaction = time.Minute
)

// openTransaction is a transaction that events no longer wait for.
type openTransaction struct {
	partition record.Partition
	offset    int64 // its first
	since     time.Time
}

// String says what the transaction means for a table.
func (o openTransaction) String() string {
	return fmt.Sprintf("a producer has left a transaction open at offset %d of partition %d, "+
		"so events do not see the rows from there on", o.offset, o.partition.Number)
}

// stopAtKnownTransactions takes the ends back to the transactions that have been waited for, if they are still open.
func (f *Follower) stopAtKnownTransactions(ctx context.Context) error {
	return f.stopAtTransactions(ctx, func(t *topic, partition record.Partition, offset int64) bool {
		known, isKnown := t.open[partition.Number]
		return isKnown && known.offset == offset
	})
}

// stopAtOpenTransactions takes the ends back to all transactions that are open.
func (f *Follower) stopAtOpenTransactions(ctx context.Context) error {
	return f.stopAtTransactions(ctx, func(*topic, record.Partition, int64) bool { return true })
}

// stopAtTransactions takes an end back to the partition's first open transaction, if mayStopAt accepts its offset. It
// asks the brokers only about the topics in which it accepts the position of a partition that is behind.
func (f *Follower) stopAtTransactions(ctx context.Context, mayStopAt func(*topic, record.Partition, int64) bool) error {
	for _, t := range f.topics {
		var behind []record.Partition
		for number, position := range t.positions {
			partition := record.Partition{Topic: t.name, Number: int32(number)}
			if position < t.ends[number] && mayStopAt(t, partition, position) {
				behind = append(behind, partition)
			}
		}
		if len(behind) == 0 {
			continue
		}

		stable, listErr := f.Admin.StableOffsets(ctx, t.name)
		for _, partition := range behind {
			offset, err := stable.Of(partition)
			if err != nil {
				return cmp.Or(listErr, err)
			}
			if offset < t.ends[partition.Number] && mayStopAt(t, partition, offset) {
				t.stopAt(partition, offset)
			}
		}
	}
	return nil
}

func (t *topic) stopAt(partition record.Partition, offset int64) {
	t.ends[partition.Number] = offset
	if known, isKnown := t.open[partition.Number]; !isKnown || known.offset != offset {
		t.open[partition.Number] = openTransaction{partition: partition, offset: offset, since: time.Now()}
	}
}

// noteTransactions forgets the transactions that have ended, and tells of the oldest other one if it is long.
func (f *Follower) noteTransactions(t *topic, now time.Time) {
	maps.DeleteFunc(t.open, func(number int32, open openTransaction) bool { return t.positions[number] > open.offset })
	var oldest *openTransaction
	for _, open := range t.open {
		if now.Sub(open.since) >= longTransaction && (oldest == nil || open.since.Before(oldest.since)) {
			oldest = &open
		}
	}
	t.longOpen.Store(oldest)
	if oldest == nil {
		return
	}
	if logger := f.Warnings.Admit("open transaction in table " + t.name); logger != nil {
		logger.Warn("a transaction stays open in a table's topic, so events do not see the rows from there on",
			"partition", oldest.partition.String(), "offset", oldest.offset)
	}
}

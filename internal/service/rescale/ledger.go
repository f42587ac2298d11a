package rescale

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/service/pace"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// ledger writes the journal and the offsets, in transactions that only the lock's holder can commit.
// One goroutine uses it.
type ledger struct {
	*rescaler
	producer *emit.Producer
	pacer    *pace.Pacer
}

// transaction is what one commit writes. It has at least one offset, since only offsets are fenced. Committing it
// twice does no harm.
type transaction struct {
	name    string
	outputs []emit.TaskOutput
	offsets []emit.Offset
	bytes   int
}

// recordOverhead is about what a journal record takes besides its chunk.
const recordOverhead = 512

func (r *rescaler) openLedger(ctx context.Context) (*ledger, error) {
	options := emit.Options{
		Dialer:          r.servers.Dialer,
		TransactionalID: admin.TransactionalID(r.pipe),
		Group:           r.pipe.Group,
		JournalTopic:    r.pipe.JournalTopic(),
		Warnings:        r.servers.Warnings.Throttle,
	}
	err := r.persist(ctx, func() error {
		configs, err := r.servers.Kafka.Configs(ctx, options.JournalTopic)
		if err != nil {
			return err
		}
		options.BatchBytes = map[string]int32{options.JournalTopic: admin.MaxMessageBytes(configs)}
		options.TransactionsV2, err = r.servers.Kafka.TransactionsV2(ctx)
		return err
	})
	return &ledger{rescaler: r, producer: emit.NewProducer(options), pacer: pace.New(r.budget.MaxBarrierBytes())}, err
}

// close disconnects. The next commit connects again.
func (l *ledger) close() { l.producer.Close() }

// record adds a journal record that makes a pointer its task's last.
func (l *ledger) record(t *transaction, partition record.Partition, pointer statestore.Pointer) {
	t.copy(pointer, statestore.MarkerOf(l.pipe.Group, partition, pointer))
}

// copy adds chunks to a task's partition of the journal, after which the given pointer is the task's last.
func (t *transaction) copy(pointer statestore.Pointer, chunks ...statestore.Chunk) {
	t.outputs = append(t.outputs, emit.TaskOutput{Outbox: &emit.Outbox{}, Journal: chunks, Pointer: pointer})
	for _, chunk := range chunks {
		t.bytes += recordOverhead + len(chunk.Value)
	}
}

// setOffset adds an offset. Those of one topic must be added together.
func (t *transaction) setOffset(partition record.Partition, offset int64, metadata string) {
	commit := broker.Commit{Offset: offset, Metadata: metadata}
	t.offsets = append(t.offsets, emit.Offset{Partition: partition, Commit: commit})
}

// anchor adds an offset as it stands: that of the first input partition among some sealed tasks.
func (l *ledger) anchor(t *transaction, sealed resume.Claims) (partition record.Partition) {
	for _, partition = range sealed.Partitions() {
		if !resume.IsShuffleName(l.pipe, partition.Topic) {
			break
		}
	}
	pointer := sealed[partition]
	t.setOffset(partition, pointer.Seal.Offset, pointer.String())
	return partition
}

// confirmLock returns nil if the lock has been held until now. It comes between a look at something that no
// transaction covers and the deletion of what was seen, which is then right however late it happens.
func (l *ledger) confirmLock(ctx context.Context, sealed resume.Claims) error {
	t := transaction{name: "confirmed"}
	partition := l.anchor(&t, sealed)
	l.record(&t, partition, sealed[partition])
	_, err := l.commit(ctx, t)
	return err
}

// commit commits a transaction, and returns where each output is in the journal.
func (l *ledger) commit(ctx context.Context, t transaction) (spans []emit.JournalSpan, err error) {
	err = l.persist(ctx, func() error {
		spans, err = l.pacedAttempt(ctx, t)
		if err == nil {
			return nil
		}
		l.producer.Abandon()
		if errors.Is(err, kerr.UnknownMemberID) {
			return errLockLost
		}
		if _, isTooLarge := errors.AsType[*emit.TooLargeError](err); isTooLarge {
			return retry.Fatal(err)
		}
		return err
	})
	if err == nil {
		l.afterStep(t.name)
	}
	return spans, err
}

// pacedAttempt tries a transaction once, and tells the pacer how that went.
func (l *ledger) pacedAttempt(ctx context.Context, t transaction) ([]emit.JournalSpan, error) {
	if _, err := l.lock.member(); err != nil {
		return nil, err
	}
	throttles := l.servers.Throttles
	if err := throttles.Await(ctx, broker.Writes); err != nil {
		return nil, err
	}

	attempt := pace.Attempt{Bytes: t.bytes, Timeout: l.pacer.Timeout(time.Now(), t.bytes)}
	before := throttles.Of(broker.Writes)
	spans, err := l.try(ctx, t, &attempt)
	after := throttles.Of(broker.Writes)
	attempt.Throttled = after.Total - before.Total
	attempt.ThrottledUntil = after.Until

	if err != nil {
		l.pacer.Failed(attempt)
		return nil, err
	}
	l.pacer.Committed(time.Now(), attempt)
	return spans, nil
}

func (l *ledger) try(ctx context.Context, t transaction, attempt *pace.Attempt) (spans []emit.JournalSpan, err error) {
	ctx, cancel := context.WithTimeout(ctx, attempt.Timeout+emit.TransactionTimeout)
	defer cancel()
	attempt.Timeout, err = l.producer.Begin(ctx, attempt.Timeout)
	if err != nil {
		return nil, err
	}

	began := time.Now()
	spans, err = l.producer.Send(ctx, t.outputs, nil)
	attempt.Sending = time.Since(began)
	if err == nil {
		err = l.producer.SendOffsets(ctx, t.offsets, l.lock.member)
	}
	if err == nil {
		err = l.producer.Commit(ctx)
	}
	attempt.Closing = time.Since(began) - attempt.Sending
	return spans, err
}

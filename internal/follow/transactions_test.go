package follow

import (
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/sql/table"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// newLoaded returns a Follower that is past its load, and that reads the bed's input into no table.
func newLoaded(t *testing.T, b *testbed.Bed, log *strings.Builder) *Follower {
	dialer := broker.NewDialer([]string{b.Kafka})
	admin, err := broker.NewAdmin(dialer)
	testbed.Must(t, err)
	t.Cleanup(admin.Close)

	logger := logging.Text(log, slog.LevelInfo)
	options := Options{Dialer: dialer, Admin: admin, Logger: logger, Warnings: logging.NewThrottle(logger)}
	f, err := New([]Table{{Table: table.New(table.Spec{Name: b.Input, IsFile: true})}}, options)
	testbed.Must(t, err)
	t.Cleanup(f.Close)
	f.topics[0].loaders = nil
	f.isLoaded = true
	return f
}

func TestATransactionIsAwaitedOnceAndMentionedWhileItIsLong(t *testing.T) {
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	var log strings.Builder
	f := newLoaded(t, b, &log)
	followed := f.topics[0]
	ctx := t.Context()

	producer, err := kgo.NewClient(kgo.SeedBrokers(b.Kafka), kgo.TransactionalID(b.Group))
	testbed.Must(t, err)
	defer producer.Close()
	open := func() {
		testbed.Must(t, producer.BeginTransaction())
		testbed.Must(t, producer.ProduceSync(ctx, &kgo.Record{Topic: b.Input}).FirstErr())
	}
	isAwaited := func() bool {
		testbed.Must(t, f.findEnds(ctx))
		testbed.Must(t, f.stopAtKnownTransactions(ctx))
		return followed.offsetsLeft() > 0
	}
	unseenAfter := func(wait time.Duration) string {
		f.noteTransactions(followed, time.Now().Add(wait))
		return f.Status(b.Input).Unseen
	}

	open()
	if !isAwaited() {
		t.Error("a new transaction is not awaited")
	}
	testbed.Must(t, f.catchUp(ctx))
	if isAwaited() || unseenAfter(-longTransaction) != "" {
		t.Error("a transaction is awaited twice, or is mentioned too soon")
	}
	testbed.Mentions(t, unseenAfter(longTransaction), "open at offset 0 of partition 0")
	testbed.Mentions(t, log.String(), "a transaction stays open")

	testbed.Must(t, producer.EndTransaction(ctx, kgo.TryCommit))
	testbed.Must(t, f.catchUp(ctx))
	if unseen := unseenAfter(longTransaction); unseen != "" {
		t.Errorf("after the commit: %s", unseen)
	}
	open()
	if !isAwaited() {
		t.Error("the next transaction is not awaited")
	}
}

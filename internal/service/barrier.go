package service

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/service/status"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// A barrier must fit in a transaction's timeout, or it would fail again after
// each restore. So processing pauses at barrierBytes or sooner, and a base adds
// no more than a quarter of that.
const (
	barrierBytes = 32 << 20
	trimTimeout  = 5 * time.Second
)

// barrier is one commit of the tasks that have changed. Its slices run in parallel.
type barrier struct {
	*setup
	producer transactor
	packers  []*exchange.Packer
	member   func() (consume.Member, error)

	tasks   []*runningTask // for the main loop only
	chains  []*statestore.Chain
	shares  []emit.Share
	offsets []emit.Offset
	parcels [][]exchange.Parcel // for each shuffle
	counts  engine.Counts
	tally   *status.Tally
	frozen  time.Time

	cancel context.CancelFunc
	done   chan error
}

// freeze takes each task's changes, and leaves the task free to go on.
func (b *barrier) freeze(tasks []*runningTask) {
	b.tasks = tasks
	b.frozen = time.Now()
	b.parcels = make([][]exchange.Parcel, len(b.packers))
	for _, t := range tasks {
		outbox, counts := t.freeze(statestore.Cut{Identity: b.identity, PipelineID: b.purpose, BaseSlice: 1 + b.room/4/len(tasks), Mirrored: b.cfg.StateBackup})
		share := emit.Share{Outbox: outbox, Journal: t.chain.Chunks(), Pointer: t.chain.Pointer()}
		if !b.cfg.StateBackup {
			share.Journal = []statestore.Chunk{t.chain.Marker()}
		}
		b.chains = append(b.chains, t.chain)
		b.shares = append(b.shares, share)
		b.offsets = append(b.offsets, emit.Offset{Partition: t.partition, Commit: broker.Commit{Offset: t.queue.Position()}})
		b.counts.Add(counts)
		if t.sender != nil {
			b.parcels[t.tier] = append(b.parcels[t.tier], t.sender.Take())
		}
	}
}

// run commits what was frozen. After an error the commit may or may not have
// happened, and the tasks must be restored.
func (b *barrier) run(ctx context.Context) error {
	err := b.prepare(ctx)
	if err != nil {
		b.discard()
	} else {
		err = b.commit(ctx)
	}
	if err != nil {
		b.producer.Abandon()
		return b.learnLimit(ctx, err)
	}
	b.count()
	if err := b.trim(ctx); err != nil {
		b.warnings.Warn("cannot delete old checkpoints; trying again after the next commit", "error", err)
	}
	return nil
}

// learnLimit passes a failure on. If a topic takes less than was thought, what is
// too large for it becomes a dead letter, or a shorter one, after the restore.
func (b *barrier) learnLimit(ctx context.Context, failure error) error {
	refused, ok := errors.AsType[*emit.TooLargeError](failure)
	if !ok {
		return failure
	}
	if !b.isInternal(refused.Topic) {
		configs, _ := b.admin.Configs(ctx, refused.Topic) // Lower does without
		if b.producer.Lower(refused.Topic, batchLimit(configs)) {
			return failure
		}
	}
	return retry.Fatal(fmt.Errorf("%w. Raise that and start again, and nothing will be lost", failure))
}

func (b *barrier) commit(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, emit.TransactionTimeout)
	defer cancel()
	return b.producer.Commit(ctx)
}

// discard deletes the checkpoints of a barrier that never asked to commit, so
// that one failure after another does not fill Redis. The next commit trims
// what it cannot.
func (b *barrier) discard() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	for _, chain := range b.chains {
		if b.store.Discard(ctx, chain) != nil {
			return
		}
	}
}

// prepare does all but ask for the commit.
func (b *barrier) prepare(ctx context.Context) error {
	err := retry.Do(ctx, func() error { return b.store.Write(ctx, b.chains) }, func(err error) {
		b.warnings.Warn("cannot write a checkpoint to Redis; trying again", "error", err)
	})
	if err != nil {
		return fmt.Errorf("writing a checkpoint to Redis: %w", err)
	}
	if err := b.print(ctx); err != nil {
		return err
	}
	shuffled := make([][]exchange.Record, len(b.packers))
	for i, packer := range b.packers {
		shuffled[i] = packer.Pack(b.parcels[i])
	}
	b.parcels = nil
	ctx, cancel := context.WithTimeout(ctx, emit.TransactionTimeout)
	defer cancel()
	if err := b.producer.Begin(ctx); err != nil {
		return err
	}
	spans, err := b.producer.Send(ctx, b.shares, shuffled)
	if err != nil {
		return err
	}
	for i, chain := range b.chains {
		chain.Journaled(spans[i].First, spans[i].Last)
		b.offsets[i].Metadata = chain.Pointer().String()
	}
	return b.producer.SendOffsets(ctx, b.offsets, b.member)
}

// print writes the results if there is no output topic. That comes before the
// commit, so a crash can repeat them but not lose them.
func (b *barrier) print(ctx context.Context) (err error) {
	if b.cfg.OutputTopic != "" {
		return nil
	}
	// A write to a stalled pipe cannot be cancelled. It is left behind, and the
	// error is fatal so that no second one starts beside it.
	printed := make(chan error, 1)
	go func() {
		out := bufio.NewWriter(b.Stdout)
		for _, share := range b.shares {
			for _, object := range share.Outbox.Results() {
				fmt.Fprintf(out, "%s\n", object)
			}
		}
		printed <- out.Flush()
	}()
	select {
	case err = <-printed:
	case <-ctx.Done():
		select {
		case err = <-printed:
		case <-time.After(time.Second):
			err = errors.New("nothing is reading them")
		}
	}
	if err != nil {
		return retry.Fatal(fmt.Errorf("printing results: %w", err))
	}
	return nil
}

func (b *barrier) count() {
	c := status.Commit{Frozen: b.frozen, Done: time.Now(), Counts: b.counts, Tally: b.tally}
	stored := 0
	for i, share := range b.shares {
		c.Results += int64(share.Outbox.ResultCount())
		for _, chunk := range b.chains[i].Chunks() {
			stored += len(chunk.Value)
		}
	}
	b.Telemetry.Metrics.CheckpointBytes.Add(float64(stored))
	b.Telemetry.Committed(c)
	b.Logger.Debug("committed", "tasks", len(b.shares), "records", c.Counts.Total(), "results", c.Results, "checkpoint_bytes", stored, "took", c.Done.Sub(c.Frozen))
}

// trim deletes from both stores what the committed chains no longer hold.
func (b *barrier) trim(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, trimTimeout)
	defer cancel()
	var (
		err     error
		journal = broker.Offsets{}
	)
	for _, chain := range b.chains {
		if p := chain.Pointer(); chain.NeedsTrim() && err == nil {
			journal[b.journalPartition(p.JournalPartition)] = p.JournalFirst
			err = b.store.Trim(ctx, chain)
		}
	}
	if len(journal) > 0 {
		err = errors.Join(err, b.kafka.DeleteBefore(ctx, journal))
	}
	if err != nil {
		return err
	}
	for _, chain := range b.chains {
		chain.Trimmed()
	}
	return nil
}

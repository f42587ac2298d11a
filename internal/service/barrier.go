package service

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/service/live"
	"github.com/sessionizer/sessionizer/internal/service/pace"
	"github.com/sessionizer/sessionizer/internal/service/status"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

const (
	// cleanUpTimeout bounds a trim, or an audit, whose failure harms nothing.
	cleanUpTimeout = 5 * time.Second
	discardTimeout = time.Second
	// taskOverhead is about what a task adds to a barrier besides its changes: its pointer, twice, and a batch.
	taskOverhead = 512
)

// barrier is one commit of the tasks that have changed. The main loop freezes it, and a goroutine
// of its own runs it while the tasks go on.
type barrier struct {
	env      *environment
	producer transactor
	packers  []*exchange.Packer // one for each shuffle
	member   func() (consume.Member, error)

	// These have one element for each task. Only the main loop may use the tasks.
	tasks   []*runningTask
	chains  []*statestore.Chain
	outputs []emit.TaskOutput
	offsets []emit.Offset

	commits  task.Commits        // as an observation will show them
	parcels  [][]exchange.Parcel // for each shuffle
	times    []exchange.Time     // for each shuffle
	live     *live.Batch
	counts   engine.Counts
	stats    *status.CommitStats
	frozenAt time.Time
	// attempt has the barrier's size and timeout, and then how the transaction went.
	attempt pace.Attempt

	cancel context.CancelFunc
	done   chan error // delivers the outcome of run
}

// freeze takes each task's changes, and leaves the tasks free to go on. Their bases add about baseBytes.
func (b *barrier) freeze(tasks []*runningTask, baseBytes int, workers *workerPool) {
	b.tasks = tasks
	b.frozenAt = time.Now()
	b.commits = make(task.Commits, len(tasks))
	b.parcels = make([][]exchange.Parcel, len(b.packers))

	baseBytesEach := 1 + baseBytes/len(tasks)
	checkpointBytes := func(t *runningTask) int {
		switch {
		case t.State() == nil:
			return 0
		case t.chain.InBase():
			return t.State().ChangedBytes() + baseBytesEach
		}
		return t.State().ChangedBytes()
	}
	frozen := make([]frozenTask, len(tasks))
	workers.forEach(tasks, checkpointBytes, func(i int) { frozen[i] = b.checkpoint(tasks[i], baseBytesEach) })
	for i, t := range tasks {
		b.add(t, frozen[i])
	}
}

// frozenTask is a task's cut, and the size of its part of the barrier.
type frozenTask struct {
	task.Cut
	bytes int
}

// checkpoint freezes a task and its chain. It touches nothing else, so it may run for several tasks at once.
func (b *barrier) checkpoint(t *runningTask, baseBytes int) frozenTask {
	gatheredBytes := t.pendingBytes()
	expectedBytes := t.PendingBytes()
	hasErased := t.State() != nil && t.State().HasErased()
	cut := t.Freeze()
	usage := t.usage()
	t.frozenStateBytes = int(usage.Bytes)
	t.chain.Freeze(t.Checkpointer(), statestore.Cut{
		ChangedBytes: expectedBytes,
		Offset:       cut.Offset,
		Status:       cut.Status,
		Identity:     b.env.topology.Identity,
		PipelineID:   b.env.topology.PipelineID,
		Memory:       usage.Held(),
		BaseBytes:    baseBytes,
		Mirrored:     b.env.pipe.StateBackup,
	})
	t.chain.NoteErasure(hasErased)
	return frozenTask{Cut: cut, bytes: taskOverhead + gatheredBytes + max(0, chunkBytes(t.chain)-expectedBytes)}
}

// add puts a task's checkpoint and output into the barrier.
func (b *barrier) add(t *runningTask, cut frozenTask) {
	b.live.Freeze(t.Task)
	if t.chain.InBase() {
		t.MarkChanged() // the base needs further checkpoints
	}

	output := emit.TaskOutput{Outbox: t.outbox, Journal: t.chain.Chunks(), Pointer: t.chain.Pointer()}
	if !b.env.pipe.StateBackup {
		output.Journal = []statestore.Chunk{t.chain.Marker()}
	}
	b.attempt.Bytes += cut.bytes
	b.chains = append(b.chains, t.chain)
	b.outputs = append(b.outputs, output)
	b.offsets = append(b.offsets, emit.Offset{Partition: t.Partition(), Commit: broker.Commit{Offset: cut.Offset}})
	b.commits[t.Partition()] = task.Commit{Offset: cut.Offset, HasStatus: true, Status: cut.Status}
	if t.Sends() {
		b.parcels[t.Tier()] = append(b.parcels[t.Tier()], cut.Parcel)
	}
	b.counts.Add(t.counts)

	t.outbox = &emit.Outbox{}
	t.counts = engine.Counts{}
}

// chunkBytes returns the size of a chain's latest checkpoint.
func chunkBytes(chain *statestore.Chain) (bytes int) {
	for _, chunk := range chain.Chunks() {
		bytes += len(chunk.Value)
	}
	return bytes
}

// run commits what was frozen. After an error the commit may or may not have happened, and the
// tasks must be restored.
func (b *barrier) run(ctx context.Context) error {
	defer b.noteThrottleSince(b.env.throttles.Of(broker.Writes))
	if err := b.prepare(ctx); err != nil {
		b.discardCheckpoints()
		return b.abandon(ctx, err)
	}
	if err := b.commit(ctx); err != nil {
		return b.abandon(ctx, err)
	}

	b.report()
	b.live.Write(ctx)
	if err := b.trim(ctx); err != nil {
		b.env.warnings.Warn("cannot delete old checkpoints; trying again after the next commit", "error", err)
	}
	return nil
}

// prepare does all but ask for the commit.
func (b *barrier) prepare(ctx context.Context) error {
	err := retry.Do(ctx, func() error { return b.env.store.Write(ctx, b.chains) }, func(err error) {
		b.env.warnings.Warn("cannot write a checkpoint to Redis; trying again", "error", err)
	})
	if err != nil {
		return fmt.Errorf("writing a checkpoint to Redis: %w", err)
	}
	if b.env.pipe.OutputTopic == "" {
		if err := b.printResults(ctx); err != nil {
			return retry.Fatal(fmt.Errorf("printing results: %w", err))
		}
	}

	shuffled := make([][]exchange.Record, len(b.packers))
	for i, packer := range b.packers {
		shuffled[i] = packer.Pack(b.parcels[i], b.times[i])
	}
	b.parcels = nil

	if err := b.begin(ctx); err != nil {
		return err
	}
	return b.send(ctx, shuffled)
}

// begin starts the transaction. It first waits for a throttle to end, or else that wait would use the timeout up.
func (b *barrier) begin(ctx context.Context) (err error) {
	if err := b.env.throttles.Await(ctx, broker.Writes); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, b.attempt.Timeout)
	defer cancel()
	b.attempt.Timeout, err = b.producer.Begin(ctx, b.attempt.Timeout)
	return err
}

// send adds the records and the offsets to the transaction.
func (b *barrier) send(ctx context.Context, shuffled [][]exchange.Record) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, b.attempt.Timeout)
	defer cancel()
	spans, err := b.producer.Send(ctx, b.outputs, shuffled)
	b.attempt.Sending = time.Since(began)
	if err != nil {
		return err
	}
	for i, chain := range b.chains {
		chain.Journaled(spans[i].First, spans[i].Last)
		b.offsets[i].Metadata = chain.Pointer().String()
	}
	err = b.producer.SendOffsets(ctx, b.offsets, b.member)
	b.attempt.Closing = time.Since(began) - b.attempt.Sending
	return err
}

// noteThrottleSince notes how the brokers have throttled writes since they had done so as far as before says.
func (b *barrier) noteThrottleSince(before broker.Throttle) {
	now := b.env.throttles.Of(broker.Writes)
	b.attempt.Throttled = now.Total - before.Total
	b.attempt.ThrottledUntil = now.Until
}

// printResults comes before the commit, so a crash can repeat printed results but not lose them.
//
// A write to a stalled pipe cannot be cancelled, and is left behind. So an error must be fatal,
// or a second write would start beside it.
func (b *barrier) printResults(ctx context.Context) error {
	printed := make(chan error, 1)
	go func() {
		out := bufio.NewWriter(b.env.stdout)
		for _, output := range b.outputs {
			for _, object := range output.Outbox.Results() {
				fmt.Fprintf(out, "%s\n", object)
			}
		}
		printed <- out.Flush()
	}()

	select {
	case err := <-printed:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-printed:
		return err
	case <-time.After(time.Second):
		return errors.New("nothing is reading them")
	}
}

func (b *barrier) commit(ctx context.Context) error {
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, emit.TransactionTimeout)
	defer cancel()
	err := b.producer.Commit(ctx)
	b.attempt.Closing += time.Since(began)
	return err
}

// discardCheckpoints deletes the checkpoints of a barrier that never asked to commit, so that one
// failure after another does not fill Redis. The next commit trims what this cannot delete.
func (b *barrier) discardCheckpoints() {
	ctx, cancel := context.WithTimeout(context.Background(), discardTimeout)
	defer cancel()
	for _, chain := range b.chains {
		if b.env.store.Discard(ctx, chain) != nil {
			return
		}
	}
}

// abandon ends the transaction, and passes its failure on. If a topic takes less than was thought,
// the producer's limit is lowered. After the restore, a result that is too large then becomes a
// dead letter, a dead letter is cut, and a shuffle's record goes in fragments.
func (b *barrier) abandon(ctx context.Context, failure error) error {
	b.producer.Abandon()
	refused, tooLarge := errors.AsType[*emit.TooLargeError](failure)
	if !tooLarge {
		return failure
	}
	if refused.Topic != b.env.pipe.JournalTopic() {
		configs, _ := b.env.kafka.Configs(ctx, refused.Topic) // without them, Lower halves the limit
		if b.producer.Lower(refused.Topic, admin.MaxMessageBytes(configs)) {
			return failure
		}
	}
	return retry.Fatal(fmt.Errorf("%w. Raise that and start again, and nothing will be lost", failure))
}

// report tells the metrics, the status page and the log of a barrier that has committed.
func (b *barrier) report() {
	commit := status.Commit{Frozen: b.frozenAt, Done: time.Now(), Counts: b.counts, Stats: b.stats}
	checkpointBytes := 0
	for i, output := range b.outputs {
		commit.Results += int64(output.Outbox.ResultCount())
		checkpointBytes += chunkBytes(b.chains[i])
	}
	b.env.telemetry.Metrics.CheckpointBytes.Add(float64(checkpointBytes))
	b.env.telemetry.Committed(commit)
	b.env.logger.Debug("committed", "tasks", len(b.outputs), "records", commit.Counts.Total(),
		"results", commit.Results, "checkpoint_bytes", checkpointBytes, "took", commit.Done.Sub(commit.Frozen),
		"bytes", b.attempt.Bytes, "timeout", b.attempt.Timeout)
}

// trim deletes from Redis and the journal what the committed chains no longer hold.
func (b *barrier) trim(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, cleanUpTimeout)
	defer cancel()

	var err error
	journalStarts := broker.Offsets{}
	for _, chain := range b.chains {
		if !chain.NeedsTrim() {
			continue
		}
		pointer := chain.Pointer()
		journal := record.Partition{Topic: b.env.pipe.JournalTopic(), Number: pointer.JournalPartition}
		journalStarts[journal] = pointer.JournalFirst
		err = b.env.store.Trim(ctx, chain)
		if err != nil {
			break
		}
	}
	if len(journalStarts) > 0 {
		err = errors.Join(err, b.env.kafka.DeleteBefore(ctx, journalStarts))
	}
	if err != nil {
		return err
	}

	for _, chain := range b.chains {
		chain.Trimmed()
	}
	return nil
}

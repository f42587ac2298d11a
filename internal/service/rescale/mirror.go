package rescale

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/service/budget"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// chunksPerRead keeps an answer of Redis within its client's timeouts.
const chunksPerRead = 4

var errStagedLost = retry.Fatal(errors.New("some of the new checkpoints are gone from Redis, " +
	"which must have room for a second copy of the state"))

// mirror copies the new chains from Redis to the journal, and gives their pointers the offsets there. A new chain
// follows its task's old chain in one partition, and its records carry the old pointer, which so stays the last.
func (r *rescaler) mirror(ctx context.Context, s *staging) error {
	if err := r.enlarge(ctx, s, s.plan.journal); err != nil {
		return err
	}
	r.ledger.close() // the next client knows the new partitions

	var total int64
	for _, chain := range s.chains {
		total += chain.pointer.BaseBytes
	}
	if r.pipe.StateBackup {
		r.progress.begin(total, "Copying %s to the journal.", budget.Size(total))
	}

	m := &mirroring{staging: s, hasBegun: map[record.Partition]bool{}}
	for _, partition := range s.plan.to.Partitions() {
		if err := m.addChain(ctx, partition); err != nil {
			return err
		}
	}
	return m.flush(ctx)
}

// mirroring gathers chunks into transactions of the size that the brokers take.
type mirroring struct {
	*staging
	next     transaction
	tasks    []record.Partition        // one for each output of next
	hasBegun map[record.Partition]bool // whether some of a task's chunks are committed
}

func (m *mirroring) addChain(ctx context.Context, partition record.Partition) error {
	chain := m.chains[partition]
	if !m.pipe.StateBackup {
		return m.add(ctx, partition, statestore.MarkerOf(m.pipe.Group, partition, chain.pointer))
	}

	for _, keys := range chain.checkpoints {
		chunks, err := m.readChunks(ctx, keys)
		if err != nil {
			return err
		}
		if err := m.add(ctx, partition, chunks...); err != nil {
			return err
		}
	}
	return nil
}

func (m *mirroring) readChunks(ctx context.Context, keys []string) (chunks []statestore.Chunk, _ error) {
	for some := range slices.Chunk(keys, chunksPerRead) {
		var values [][]byte
		err := m.persist(ctx, func() (err error) {
			values, err = m.servers.Redis.Get(ctx, some)
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("reading a new checkpoint from Redis: %w", err)
		}
		for i, value := range values {
			if value == nil {
				return nil, errStagedLost
			}
			chunks = append(chunks, statestore.Chunk{Key: some[i], Value: value})
		}
	}
	return chunks, nil
}

// add takes a whole checkpoint, since a reader of the journal expects its chunks at consecutive offsets.
func (m *mirroring) add(ctx context.Context, partition record.Partition, chunks ...statestore.Chunk) error {
	last, exists := m.sealed[partition]
	if !exists {
		chain := m.chains[partition]
		last = m.withSeal(chain.pointer, statestore.StagedChain, chain.offset)
	}
	m.next.copy(last, chunks...)
	m.tasks = append(m.tasks, partition)
	if m.next.bytes < m.ledger.pacer.Limit() {
		return nil
	}
	return m.flush(ctx)
}

func (m *mirroring) flush(ctx context.Context) error {
	if len(m.tasks) == 0 {
		return nil
	}
	m.next.name = "mirrored"
	m.ledger.anchor(&m.next, m.sealed)
	spans, err := m.ledger.commit(ctx, m.next)
	if err != nil {
		return err
	}

	for i, partition := range m.tasks {
		pointer := &m.chains[partition].pointer
		if !m.hasBegun[partition] {
			pointer.JournalFirst = spans[i].First
		}
		pointer.JournalLast = spans[i].Last
		m.hasBegun[partition] = true
	}
	m.progress.advance(int64(m.next.bytes))
	m.next = transaction{}
	m.tasks = nil
	return nil
}

// enlarge creates or grows a topic, if that is what a resize takes.
func (r *rescaler) enlarge(ctx context.Context, s *staging, resize admin.Resize) error {
	if resize.Partitions >= resize.To {
		return nil
	}
	if err := r.ledger.confirmLock(ctx, s.sealed); err != nil {
		return err
	}
	if err := r.persist(ctx, func() error { return admin.Enlarge(ctx, r.servers, resize) }); err != nil {
		return err
	}
	r.afterStep("enlarged")
	return nil
}

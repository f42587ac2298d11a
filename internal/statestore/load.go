package statestore

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Loaded describes a committed chain.
type Loaded struct {
	Chain *Chain
	// Identities has an element for each checkpoint, oldest first.
	Identities []plan.Identity

	// Offset and Identity are from the last checkpoint.
	Offset   int64 // the next to read
	Identity Identity

	// Mended is the first damage in Redis that the journal has made good, or nil. It is set once the load is over.
	Mended *DamagedError
}

// LoadOptions says how a chain is read. With the zero value it comes from Redis alone.
type LoadOptions struct {
	// Journal, unless it is nil, stands in for the chunks that Redis lacks.
	Journal Journal
	// Refill has the journal's chunks written back to Redis, if Redis lacks any.
	Refill bool
	// AheadBytes is about how much may be fetched ahead of the checkpoint that is being applied.
	AheadBytes int
	// Admit, unless it is nil, is given about the size of each checkpoint before that is put together.
	// Its error ends the load.
	Admit func(bytes int) error
}

// Fill applies the changes of a chain's checkpoints, oldest first. Each is valid only until the next.
// They end early if the chain cannot be read.
type Fill func(loaded Loaded, changes iter.Seq[[]byte]) error

// DamagedError means that a checkpoint is missing or corrupt.
type DamagedError struct {
	Key   string
	Cause error
}

func (e *DamagedError) Error() string {
	return fmt.Sprintf("its checkpoint is missing or corrupt, at Redis key %s: %v", e.Key, e.Cause)
}

// Load reads and checks the chain that a task's pointer names, and passes it to fill. It holds one checkpoint at a
// time. A failure to read the chain outranks the error of fill.
//
// A chain that has checkpoints of release 6763c9c starts a base with its next checkpoint.
func (s *Store) Load(
	ctx context.Context, task record.Partition, pointer Pointer, options LoadOptions, fill Fill,
) (Loaded, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	chain := newChain(s.group, task, pointer)
	if pointer.PeakMemory == 0 {
		chain.Rebase()
	}
	reader := newChainReader(s, chain, options)
	defer reader.mender.close()

	loaded, err := reader.readHeaders(ctx)
	if err != nil {
		return Loaded{}, err
	}
	var readErr error
	err = fill(loaded, func(yield func([]byte) bool) { readErr = reader.readChanges(ctx, yield) })
	if readErr != nil {
		return Loaded{}, readErr
	}
	loaded.Mended = reader.mender.damage
	return loaded, err
}

// Backup holds some chunks that were read from the journal, by key.
type Backup map[string][]byte

// Identity returns the identity in a chain's last checkpoint. It reads only the first chunk, from the backup or else
// from Redis, and reports false if that is missing, damaged or out of reach.
func (s *Store) Identity(ctx context.Context, task record.Partition, pointer Pointer, backup Backup) (Identity, bool) {
	key := newChain(s.group, task, pointer).chunkKey(pointer.Last, pointer.Nonce, 0)
	values := [][]byte{backup[key]}
	if values[0] == nil {
		var err error
		values, err = s.backend.Get(ctx, []string{key})
		if err != nil {
			return Identity{}, false
		}
	}
	content, err := Chunk{Key: key, Value: values[0]}.content()
	if err != nil {
		return Identity{}, false
	}
	h, _, err := readHeader(content)
	return h.identity, err == nil
}

// readHeaders walks the chain from its end, since each checkpoint names its parent.
func (r *chainReader) readHeaders(ctx context.Context) (Loaded, error) {
	if err := r.listCandidates(ctx); err != nil {
		return Loaded{}, err
	}
	defer func() { r.lookback = lookback{} }()

	chain := r.chain
	loaded := Loaded{Chain: chain}
	link := chain.pointer.Link
	var later plan.Identity
	for sequence := chain.pointer.Last; sequence >= chain.pointer.First; sequence-- {
		h, err := r.header(ctx, sequence, link)
		if err != nil {
			return Loaded{}, err
		}
		if sequence == chain.pointer.Last {
			loaded.Offset = h.offset
			loaded.Identity = h.identity
		}
		if sequence == chain.pointer.Last || !h.identity.Plan.Equal(later) { // equal identities share their memory
			later = h.identity.Plan
		}
		loaded.Identities = append(loaded.Identities, later)
		chain.links = append(chain.links, link)
		link = h.parent
	}
	slices.Reverse(loaded.Identities)
	slices.Reverse(chain.links)
	return loaded, nil
}

package statestore

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// ChainAfter starts a chain that replaces a task's committed chain, and needs none of its checkpoints. It has the
// same lineage, so that a trim finds those.
func ChainAfter(group string, task record.Partition, committed Pointer) *Chain {
	next := committed // what the pointer says of the group and the lineage still holds
	next.First = committed.Last + 1
	next.Link = Link{}
	next.BaseBytes = 0
	next.DeltaBytes = 0
	next.Unmirrored = false
	next.Memory = 0
	next.PeakMemory = 1
	return newChain(group, task, next)
}

// Retire marks a chain as that of a task which the group no longer runs. Only the journal is to hold such a chain.
func (c *Chain) Retire() { c.pointer.Retired = true }

// Sweep deletes a lineage's chunks from before a committed pointer's chain. If the task is retired, it deletes the
// whole lineage, which no later chain has. So this is safe however late it runs.
func (s *Store) Sweep(ctx context.Context, task record.Partition, pointer Pointer) error {
	chain := newChain(s.group, task, pointer)
	upTo := pointer.First - 1
	if pointer.Retired {
		upTo = math.MaxInt64
	}
	listed, err := s.backend.Listed(ctx, chain.indexKey(), upTo)
	if err != nil || len(listed) == 0 {
		return err
	}

	keys := slices.DeleteFunc(listed, func(member string) bool { return !strings.HasPrefix(member, chain.prefix) })
	if pointer.Retired {
		keys = append(keys, chain.indexKey()) // it goes last, so that a Sweep that is cut short can be repeated
	}
	return s.delete(ctx, chain, keys)
}

// IsOfFirstRelease reports whether release 6763c9c wrote the id.
func (id PipelineID) IsOfFirstRelease() bool { return !strings.HasPrefix(id.Plan, planDigestPrefix) }

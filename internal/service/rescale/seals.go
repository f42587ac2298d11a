package rescale

import (
	"context"
	"maps"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// retired is the metadata of a receiver that the new layout lacks. The brokers delete such an offset with its topic,
// and one that they miss must name no state.
const retired = "retired by sessionizer rescale"

// withSeal returns a pointer that has a seal of this rescale.
func (r *rescaler) withSeal(pointer statestore.Pointer, kind statestore.SealKind, offset int64) statestore.Pointer {
	pointer.Seal = &statestore.Seal{
		Partitions:  r.Partitions,
		Chain:       kind,
		Offset:      offset,
		JournalLast: pointer.JournalLast,
	}
	return pointer
}

// seal seals the pointer of every task.
func (r *rescaler) seal(ctx context.Context, s *staging) error {
	// The last release labelled no lineage, and after the commit point nothing else shows whose the old ones are.
	err := r.persist(ctx, func() error {
		inventory, err := r.takeInventory(ctx, s.plan.from.Claims)
		if err != nil {
			return err
		}
		return inventory.Label(ctx)
	})
	if err != nil {
		return err
	}

	s.sealed = resume.Claims{}
	for _, partition := range s.plan.from.Layout.Partitions() {
		offset := s.plan.commits[partition].Offset
		s.sealed[partition] = r.withSeal(s.plan.from.Claims[partition], statestore.OldChain, offset)
	}
	t := transaction{name: "sealed"}
	for _, partition := range s.sealed.Partitions() {
		pointer := s.sealed[partition]
		r.ledger.record(&t, partition, pointer)
		t.setOffset(partition, pointer.Seal.Offset, pointer.String())
	}
	_, err = r.ledger.commit(ctx, t)
	return err
}

// commitMove creates or grows the shuffles, and passes the commit point. It returns the last pointer of every task
// of both layouts.
//
// The new receivers get their offsets later, since their topic may have yet to be replaced.
func (r *rescaler) commitMove(ctx context.Context, s *staging) (resume.Claims, error) {
	for _, shuffle := range s.plan.shuffles {
		if err := r.enlarge(ctx, s, shuffle); err != nil {
			return nil, err
		}
	}
	var last resume.Claims
	err := r.persist(ctx, func() (err error) {
		last, err = r.movedPointers(ctx, s)
		return err
	})
	if err != nil {
		return nil, err
	}

	t := transaction{name: "moved"}
	for _, partition := range last.Partitions() {
		pointer := last[partition]
		if pointer.Seal.Chain == statestore.OldChain {
			t.setOffset(partition, pointer.Seal.Offset, retired)
			continue
		}
		r.ledger.record(&t, partition, pointer)
		if s.plan.to.TierOf(partition.Topic) == 0 {
			t.setOffset(partition, pointer.Seal.Offset, pointer.String())
		}
	}
	_, err = r.ledger.commit(ctx, t)
	return last, err
}

// movedPointers returns the pointers of the new chains, and those of the old tasks that the new layout lacks.
func (r *rescaler) movedPointers(ctx context.Context, s *staging) (resume.Claims, error) {
	pointers := maps.Clone(s.sealed)
	for partition, chain := range s.chains {
		if err := r.checkStored(ctx, chain); err != nil {
			return nil, err
		}
		pointer := r.withSeal(chain.pointer, statestore.MovedChain, chain.offset)
		pointer.Seal.Tasks = len(s.chains)
		pointers[partition] = pointer
	}

	for _, shuffle := range s.plan.shuffles {
		if !shuffle.Replaces() {
			continue
		}
		spec, err := r.servers.Kafka.SpecOf(ctx, shuffle.Name)
		if err != nil {
			return nil, err
		}
		first := pointers[record.Partition{Topic: shuffle.Name}]
		first.Seal.Replacement = &statestore.TopicSettings{Replicas: spec.Replicas, Configs: spec.Configs}
	}
	return pointers, nil
}

// checkStored makes sure that Redis still has a new chain of which the journal has no copy.
func (r *rescaler) checkStored(ctx context.Context, chain *stagedChain) error {
	if r.pipe.StateBackup {
		return nil
	}
	isWhole, err := r.servers.Store.Has(ctx, slices.Concat(chain.checkpoints...))
	if err == nil && !isWhole {
		return errStagedLost
	}
	return err
}

package rescale

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// endEarlier finishes or undoes the rescale that has sealed the group, if one has.
func (r *rescaler) endEarlier(ctx context.Context) error {
	var sealed resume.Claims
	err := r.persist(ctx, func() (err error) {
		sealed, err = r.readSealed(ctx)
		return err
	})
	if err != nil || len(sealed) == 0 {
		return err
	}

	moved := ofKind(sealed, statestore.MovedChain)
	if len(moved) == 0 {
		r.progress.say("Undoing the unfinished rescale to %s.", count(int(sealed.Seal().Partitions), "partition"))
		return r.unseal(ctx, sealed, ofKind(sealed, statestore.OldChain))
	}
	if tasks := moved.Seal().Tasks; len(moved) != tasks {
		return resume.Stopf("the journal has lost the state of %d of the %d tasks that an earlier rescale has moved",
			tasks-len(moved), tasks)
	}
	r.progress.say("Finishing the earlier rescale to %s.", count(int(moved.Seal().Partitions), "partition"))
	return r.finish(ctx, sealed)
}

// readSealed returns the last pointer of each task that has a seal, once no transaction holds the group's offsets.
func (r *rescaler) readSealed(ctx context.Context) (resume.Claims, error) {
	kafka := r.servers.Kafka
	commits, err := kafka.AllCommitted(ctx, r.pipe.Group)
	if err == nil && len(commits) > 0 {
		_, err = kafka.Committed(ctx, r.pipe.Group, slices.SortedFunc(maps.Keys(commits), record.Partition.Compare)...)
	}
	if err != nil {
		return nil, err
	}
	claims, commits, err := resume.ReadClaims(ctx, kafka, r.pipe)
	if err != nil || claims.Seal() == nil {
		return nil, err
	}

	// After the commit point, only the journal has the receivers' new pointers.
	journaled, err := resume.ReadJournalClaims(ctx, kafka, r.pipe)
	if err != nil {
		return nil, err
	}
	maps.Copy(claims, journaled)
	sealed := resume.Claims{}
	for partition, pointer := range claims {
		if pointer.Seal != nil {
			pointer.JournalLast = pointer.Seal.JournalLast
			sealed[partition] = pointer
		}
	}
	return sealed, r.checkOffsets(sealed, commits)
}

// checkOffsets refuses to overwrite an offset of the input that has expired, or has been set, under the seals.
func (r *rescaler) checkOffsets(sealed resume.Claims, commits broker.Commits) error {
	for _, partition := range sealed.Partitions() {
		commit := resume.TaskCommit(commits[partition])
		isOwn := commit.HasStatus && commit.Offset == sealed[partition].Seal.Offset
		if !isOwn && !resume.IsShuffleName(r.pipe, partition.Topic) {
			return r.servers.Policy(nil).Accept(config.OwnOffsets,
				fmt.Sprintf("the offset of %s has expired or was changed since an earlier rescale began", partition))
		}
	}
	return nil
}

// ofKind returns the sealed pointers that name one kind of chain.
func ofKind(sealed resume.Claims, kind statestore.SealKind) resume.Claims {
	chosen := maps.Clone(sealed)
	maps.DeleteFunc(chosen, func(_ record.Partition, p statestore.Pointer) bool { return p.Seal.Chain != kind })
	return chosen
}

// finish does all that follows the commit point.
func (r *rescaler) finish(ctx context.Context, sealed resume.Claims) error {
	moved := ofKind(sealed, statestore.MovedChain)
	for _, partition := range moved.Partitions() {
		seal := moved[partition].Seal
		if seal.Replacement == nil {
			continue
		}
		r.progress.say("Creating topic %s again, with %s.", partition.Topic, count(int(seal.Partitions), "partition"))
		if err := r.persist(ctx, func() error { return r.replace(ctx, partition.Topic, seal, moved) }); err != nil {
			return err
		}
	}
	r.progress.say("Deleting the old state.")
	return r.unseal(ctx, sealed, moved)
}

// replace deletes a shuffle unless it is as the seal wants it, and creates it again.
func (r *rescaler) replace(ctx context.Context, name string, seal *statestore.Seal, moved resume.Claims) error {
	topic, isReplaced, err := r.inspectShuffle(ctx, name, seal)
	if err != nil || isReplaced {
		return err
	}
	if err := r.ledger.confirmLock(ctx, moved); err != nil {
		return err
	}
	if topic.Partitions > 0 {
		if err := r.servers.Kafka.DeleteExactly(ctx, topic); err != nil {
			return err
		}
		r.afterStep("deleted")
	}

	if err := r.awaitNoOffsets(ctx, name); err != nil {
		return err
	}
	if err := admin.CreateShuffle(ctx, r.servers, name, seal.Partitions, *seal.Replacement); err != nil {
		return err
	}
	r.afterStep("created")
	_, isReplaced, err = r.inspectShuffle(ctx, name, seal)
	if err == nil && !isReplaced {
		return fmt.Errorf("something else has created topic %s first, with other partitions or settings", name)
	}
	return err
}

// inspectShuffle describes a shuffle, and reports whether it is as a seal wants it. A topic that the brokers have
// created unasked may have the right partitions, but it has no settings of its own.
func (r *rescaler) inspectShuffle(
	ctx context.Context, name string, seal *statestore.Seal,
) (topic record.Topic, isReplaced bool, err error) {
	topic, err = r.describe(ctx, name)
	if err != nil || topic.Partitions != seal.Partitions {
		return topic, false, err
	}
	spec, err := r.servers.Kafka.SpecOf(ctx, name)
	return topic, len(spec.Configs) > 0 || len(seal.Replacement.Configs) == 0, err
}

// awaitNoOffsets gives the coordinator the time to delete a deleted topic's offsets. If it did so later, it could
// take the offsets of the new topic with them.
func (r *rescaler) awaitNoOffsets(ctx context.Context, topic string) error {
	deadline := time.Now().Add(2 * broker.PropagationTimeout)
	for {
		if _, err := r.lock.member(); err != nil {
			return err
		}
		commits, err := r.servers.Kafka.AllCommitted(ctx, r.pipe.Group)
		_, hasOffset := commits[record.Partition{Topic: topic}]
		if err != nil || !hasOffset || time.Now().After(deadline) {
			return err
		}
		if !retry.Sleep(ctx, pollInterval) {
			return ctx.Err()
		}
	}
}

// unseal makes some of the sealed tasks the group's. It first deletes all other state, which no replica would.
func (r *rescaler) unseal(ctx context.Context, sealed, kept resume.Claims) error {
	if len(kept) == 0 {
		return resume.Stopf("an earlier rescale has left new state, and the group's own is gone")
	}
	if err := r.persist(ctx, func() error { return r.deleteOthers(ctx, sealed, kept) }); err != nil {
		return err
	}
	var journal record.Topic
	err := r.persist(ctx, func() (err error) {
		journal, err = r.servers.Kafka.Describe(ctx, r.pipe.JournalTopic())
		return err
	})
	if err != nil {
		return err
	}

	t := transaction{name: "unsealed"}
	for _, partition := range kept.Partitions() {
		pointer := kept[partition]
		offset := pointer.Seal.Offset
		if pointer.Seal.Chain == statestore.OldChain {
			// A staged chain may follow this one in the journal, with keys whose erasure reaches only other tasks.
			pointer.OwePurge()
		}
		pointer.Seal = nil
		pointer.JournalReserved = journal.Partitions
		r.ledger.record(&t, partition, pointer)
		t.setOffset(partition, offset, pointer.String())
	}
	if _, err := r.ledger.commit(ctx, t); err != nil {
		return err
	}
	// The offsets show a moment after their commit, and until then whoever reads them finds the seals.
	_, err = r.stableCommits(ctx, kept.Partitions())
	return err
}

// deleteOthers deletes from Redis and the journal all but the kept chains.
func (r *rescaler) deleteOthers(ctx context.Context, sealed, kept resume.Claims) error {
	starts := broker.Offsets{}
	for partition, pointer := range sealed {
		journal := record.Partition{Topic: r.pipe.JournalTopic(), Number: pointer.JournalPartition}
		r.servers.Kafka.Expect(journal)
		if !kept.Has(partition) {
			_, end, err := r.servers.Kafka.Bounds(ctx, journal)
			if err != nil {
				return err
			}
			starts[journal] = end
		} else if pointer.Seal.Chain == statestore.MovedChain {
			starts[journal] = pointer.JournalFirst
		}
	}

	// A task that has no seal is no part of the rescale, and keeps its chain.
	spared, _, err := resume.ReadClaims(ctx, r.servers.Kafka, r.pipe)
	if err != nil {
		return err
	}
	maps.DeleteFunc(spared, func(_ record.Partition, p statestore.Pointer) bool { return p.Seal != nil })
	maps.Copy(spared, kept)
	inventory, err := r.takeInventory(ctx, spared)
	if err != nil {
		return err
	}
	inventory.Spare(r.pipe.Group, spared)

	if err := r.ledger.confirmLock(ctx, kept); err != nil {
		return err
	}
	if err := inventory.Remove(ctx); err != nil {
		return fmt.Errorf("deleting checkpoints from Redis: %w", err)
	}
	r.afterStep("removed")
	if len(starts) == 0 {
		return nil
	}
	if err := r.servers.Kafka.DeleteBefore(ctx, starts); err != nil {
		return err
	}
	r.afterStep("trimmed")
	return nil
}

// takeInventory lists the group's lineages in Redis.
func (r *rescaler) takeInventory(ctx context.Context, pointers resume.Claims) (*statestore.Inventory, error) {
	topicIDs, err := r.servers.Kafka.TopicIDs(ctx)
	if err != nil {
		return nil, err
	}
	evidence := statestore.Evidence{Owner: r.owner, Pointers: pointers, TopicIDs: topicIDs}
	return statestore.TakeInventory(ctx, r.servers.Redis, r.pipe.Group, evidence)
}

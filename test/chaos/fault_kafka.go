//go:build linux

package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
)

// killBroker kills a broker, starts it once its partitions have moved, and waits until it leads them again.
// With awaitCommits, the service must first commit without the broker.
func (f *fault) killBroker(ctx context.Context, id int32, awaitCommits bool) error {
	broker := f.kafka.Brokers[id]
	severed := f.kafka.Tap.Severed.Load()
	refuseConnections := f.random.IntN(2) == 0
	broker.Kill(refuseConnections)

	if f.brokers > 1 {
		if err := f.kafka.AwaitGone(ctx, id); err != nil {
			return err
		}
	}
	if f.brokers > 1 && awaitCommits {
		if err := f.forEachJob(ctx, (*job).awaitCommits); err != nil {
			return err
		}
	}

	if err := broker.Start(ctx); err != nil {
		return err
	}
	err := f.kafka.AwaitInSync(ctx)
	return outcomeOf(f.kafka.Tap.Severed.Load() > severed, err)
}

func (f *fault) killAnyBroker(ctx context.Context) error {
	return f.killBroker(ctx, f.random.Int32N(int32(f.brokers)), false)
}

func (f *fault) killGroupCoordinator(ctx context.Context) error {
	return f.killCoordinator(ctx, f.kafka.Admin.FindGroupCoordinators, f.anyJob().name)
}

func (f *fault) killTxnCoordinator(ctx context.Context) error {
	replica := f.anyJob().replicas[f.random.IntN(namedReplicas)]
	return f.killCoordinator(ctx, f.kafka.Admin.FindTxnCoordinators, replica.Name)
}

func (f *fault) anyJob() *job { return f.jobs[f.random.IntN(len(f.jobs))] }

// findFunc looks up the coordinators of groups, or of transactional ids.
type findFunc func(ctx context.Context, keys ...string) kadm.FindCoordinatorResponses

func (f *fault) killCoordinator(ctx context.Context, find findFunc, key string) error {
	var id int32
	err := f.rig.Await(ctx, func(ctx context.Context) error {
		found := find(ctx, key)
		id = found[key].NodeID
		return found.Error()
	})
	if err != nil {
		return err
	}
	return f.killBroker(ctx, id, true)
}

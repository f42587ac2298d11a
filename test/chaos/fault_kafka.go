//go:build linux

package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kadm"
)

// killBroker kills a broker, starts it once its partitions have moved, and waits until it leads them again.
// If outlast is set, the service must commit without it first.
func (b *blow) killBroker(ctx context.Context, id int32, outlast bool) error {
	broker := b.kafka.Brokers[id]
	severed := b.kafka.Tap.Severed.Load()
	broker.Kill(b.random.IntN(2) == 0)
	if b.brokers > 1 {
		if err := b.kafka.AwaitGone(ctx, id); err != nil {
			return err
		}
	}
	if b.brokers > 1 && outlast {
		if err := b.each(ctx, (*job).awaitCommits); err != nil {
			return err
		}
	}
	if err := broker.Start(ctx); err != nil {
		return err
	}
	err := b.kafka.AwaitWhole(ctx)
	return landed(b.kafka.Tap.Severed.Load() > severed, err)
}

func (b *blow) killAnyBroker(ctx context.Context) error {
	return b.killBroker(ctx, b.random.Int32N(int32(b.brokers)), false)
}

func (b *blow) killGroupCoordinator(ctx context.Context) error {
	return b.killCoordinator(ctx, b.kafka.Admin.FindGroupCoordinators, string(b.anyJob().group))
}

func (b *blow) killTxnCoordinator(ctx context.Context) error {
	return b.killCoordinator(ctx, b.kafka.Admin.FindTxnCoordinators, b.anyJob().replicas[b.random.IntN(namedReplicas)].Name)
}

func (b *blow) anyJob() *job { return b.jobs[b.random.IntN(len(b.jobs))] }

func (b *blow) killCoordinator(ctx context.Context, find func(context.Context, ...string) kadm.FindCoordinatorResponses, key string) error {
	var id int32
	err := b.rig.Await(ctx, func(ctx context.Context) error {
		found := find(ctx, key)
		id = found[key].NodeID
		return found.Error()
	})
	if err != nil {
		return err
	}
	return b.killBroker(ctx, id, true)
}

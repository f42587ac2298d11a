//go:build linux

package main

import (
	"context"
	"fmt"
)

// runAgainst measures plain sessions with this checkout's binary and with another, in turn.
func (b *bench) runAgainst(ctx context.Context) error {
	workloads := b.pair("replay", b.replay)
	if b.kafka != "" && b.redis != "" {
		keyed, err := b.fillKafka(ctx, events(b.events), false)
		if err != nil {
			return err
		}
		defer keyed.close()
		workloads = append(workloads, b.pair("Kafka to Kafka", keyed.measure)...)
	}
	if err := b.measure(ctx, workloads); err != nil {
		return err
	}
	b.printCosts(workloads)
	fmt.Printf("Each run gave %d sessions that hold every event.\n", *b.sessions)
	return nil
}

// pair returns a workload as the other binary does it, and as ours does, which must be no slower.
func (b *bench) pair(name string, measure func(context.Context) (cost, error)) []*workload {
	other := &workload{name: "the other binary", measure: func(ctx context.Context) (cost, error) {
		own := b.binary
		b.binary = b.against
		defer func() { b.binary = own }()
		return measure(ctx)
	}}
	return []*workload{other, {name: name, target: 1, base: other, measure: measure}}
}

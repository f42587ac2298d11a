//go:build linux

package main

import (
	"context"
	"fmt"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

// runAgainst measures plain sessions with this checkout's binary and with another binary, in turn.
func (b *bench) runAgainst(ctx context.Context) error {
	workloads := b.pair("replay", b.replay)
	if b.hasServers() {
		keyed, err := b.fillKafka(ctx, events(b.events), rig.ByKey)
		if err != nil {
			return err
		}
		defer keyed.close()
		workloads = append(workloads, b.pair("Kafka to Kafka", keyed.measure)...)
	}

	if err := b.measure(ctx, workloads); err != nil {
		return err
	}
	fmt.Printf("Each run gave %d sessions that hold every event.\n", *b.sessions)
	return nil
}

// pair returns a workload for the other binary, and the same workload for ours, which must be no slower.
func (b *bench) pair(name string, measure func(context.Context) (cost, error)) []*workload {
	measureOther := func(ctx context.Context) (cost, error) {
		own := b.binary
		b.binary = b.against
		defer func() { b.binary = own }()
		return measure(ctx)
	}
	other := &workload{name: "the other binary", measure: measureOther}
	return []*workload{other, {name: name, target: 1, base: other, measure: measure}}
}

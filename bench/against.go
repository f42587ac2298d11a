//go:build linux

package main

import (
	"context"
	"fmt"
)

// runAgainst replays plain sessions with this checkout's binary and with another, in turn. Ours must be no slower.
func (b *bench) runAgainst(ctx context.Context) error {
	other := *b
	other.binary = b.against
	base := &workload{name: "the other binary", measure: other.replay}
	ours := &workload{name: "replay", target: 1, base: base, measure: b.replay}
	if err := b.measure(ctx, []*workload{base, ours}); err != nil {
		return err
	}
	fmt.Printf("Each run gave %d sessions that hold every event.\n", *b.sessions)
	return nil
}

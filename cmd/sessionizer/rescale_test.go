//go:build unix

package main

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestRescaleNeedsItsPartitions(t *testing.T) {
	for says, args := range map[string][]string{
		"needs --partitions N": {"rescale"},
		"from 1 to 4096":       {"rescale", "--partitions", "4097"},
	} {
		got := invoke(nil, "", args...)
		if got.status != exitWrong {
			t.Errorf("%q gave the status %d", args, got.status)
		}
		testbed.Mentions(t, got.stderr, says)
	}
}

// The killed replica stays a member, and may leave a transaction open, for ten seconds. One that is killed while it
// waits for that replica in a rebalance stays for ten more.
func TestRescaleWaitsOutKilledStaticReplicas(t *testing.T) {
	t.Parallel()
	r := newTrial(testbed.Real(t), generated(4000), "TIME=ts", "KEY=user_id", "GAP=1m").roundRobin()
	replica := r.replica("static").awaitTask()
	r.feed(0.3)
	r.awaitCommitted()
	r.feed(0.2)
	replica.kill()
	joiner := r.replica("joiner")
	testbed.Eventually(t, "another replica asks to join", func() bool {
		groups, _ := r.Admin.DescribeGroups(t.Context(), r.Group)
		return len(groups[r.Group].Members) == 2
	})
	joiner.kill()

	rescale := spawn(t, r.Environ(r.job...), "rescale", "--partitions", "2")
	rescale.succeeds()
	testbed.Mentions(t, rescale.log.String(), "Waiting to see whether", "now has 2 partitions")
	r.conclude(r.replica("static").awaitTask())
}

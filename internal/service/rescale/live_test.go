package rescale_test

import (
	"slices"
	"testing"
	"time"

	"github.com/alicebob/miniredis/v2/server"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// liveValues returns each key under a prefix with its value, sorted.
func (g *group) liveValues(prefix string) (all []string) {
	for _, key := range g.Redis.Keys(g.T.Context(), prefix+"*").Val() {
		all = append(all, key+" "+g.Redis.Get(g.T.Context(), key).Val())
	}
	slices.Sort(all)
	return all
}

func TestADrainLeavesTheLiveKeysRight(t *testing.T) {
	t.Parallel()
	g := newGroup(testbed.Embedded(t), "SHUFFLE=always", "SHUFFLE_PARTITIONS=3", "LIVE_PREFIX=live:").feed(150).run()
	g.leaveUnread(150, g.Shuffle())

	// The books are lost, and the scan for the key that they have left behind is slow.
	ctx := t.Context()
	testbed.Must(t, g.Redis.Del(ctx, g.Redis.Keys(ctx, g.Group+":#live*").Val()...).Err())
	testbed.Must(t, g.FakeRedis.Set("live:closed", g.Redis.Get(ctx, g.Redis.Keys(ctx, "live:*").Val()[0]).Val()))
	g.FakeRedis.Server().SetPreHook(func(_ *server.Peer, command string, arguments ...string) bool {
		if command == "SCAN" && slices.Contains(arguments, "*:#live:*") {
			time.Sleep(500 * time.Millisecond)
		}
		return false
	})
	g.killRescale(2, after("drained"))
	g.FakeRedis.Server().SetPreHook(nil)
	drained := g.liveValues("live:")
	if len(drained) == 0 {
		t.Fatal("there are no live keys")
	}

	_, err := g.tryToRescale(2)
	testbed.Must(t, err)
	testbed.SameLines(t, g.run().liveValues("live:"), drained)
}

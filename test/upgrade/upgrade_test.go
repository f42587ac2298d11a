//go:build unix

package upgrade

import (
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestThisBinaryFinishesWhatTheReleaseBegan(t *testing.T) {
	t.Parallel()
	release, current := binaries(t)
	for _, w := range workloads {
		onBothPaths(t, w, func(g *group) {
			g.begin(release)
			g.finish(current)
			g.compareWithUninterrupted(release)
		})
	}
}

func TestTheReleasesJournalRestoresAnEmptyRedis(t *testing.T) {
	t.Parallel()
	release, current := binaries(t)
	for _, w := range []workload{sessions, twoStages} {
		onBothPaths(t, w, func(g *group) {
			g.begin(release)

			ctx := g.T.Context()
			keys := g.Redis.Keys(ctx, g.Group+":*").Val()
			if deleted := g.Redis.Del(ctx, keys...); deleted.Val() == 0 {
				g.T.Fatalf("no key was deleted from Redis: %v", deleted.Err())
			}

			g.finish(current)
			g.compareWithUninterrupted(release)
		})
	}
}

func TestThisBinaryJoinsAGroupBesideTheRelease(t *testing.T) {
	t.Parallel()
	release, current := binaries(t)
	for _, w := range []workload{sessions, twoStages} {
		onBothPaths(t, w, func(g *group) {
			g.rollOver(release, current)
			g.finish(current)
			g.compareWithUninterrupted(release)
		})
	}
}

// Under SHUFFLE=auto the release did not shuffle a query that groups by the Kafka key, as a new group now does.
func TestTheDefaultKeepsThePathThatTheReleaseChose(t *testing.T) {
	t.Parallel()
	release, current := binaries(t)
	for _, w := range []workload{sessions, twoStages} {
		onBothPaths(t, w, func(g *group) {
			g.auto = true
			if !g.shuffled {
				g.workload.query = strings.ReplaceAll(w.query, "user_id", "_key")
			}
			g.rollOver(release, current)
			g.finish(current)
			g.compareWithUninterrupted(release)
			if got := slices.Contains(g.shuffles(), g.Shuffle()); got != g.shuffled {
				g.T.Errorf("whether the input is shuffled is %v", got)
			}
		})
	}
}

// rollOver starts the group with one binary, and replaces that by another while both run.
func (g *group) rollOver(release, current string) {
	g.feed()
	stopRelease := g.start(release)
	g.awaitCommitted()

	stopCurrent := g.start(current)
	g.awaitOwners(release, 2)
	g.feed()
	g.awaitCommitted()

	stopRelease()
	g.feed()
	g.awaitCommitted()
	stopCurrent()
	g.assertOpenState(current)
}

// onBothPaths runs a test on a new group for the direct path, and on another for the shuffled path.
func onBothPaths(t *testing.T, w workload, test func(*group)) {
	for _, path := range []string{"direct", "shuffled"} {
		t.Run(w.name+"/"+path, func(t *testing.T) {
			t.Parallel()
			test(newGroup(t, w, path == "shuffled"))
		})
	}
}

// begin has a binary read the first parts of the input. The binary stops with state open, and with
// records unread in every shuffle.
func (g *group) begin(binary string) {
	g.feed()
	g.feed()
	g.run(binary, "run", "--until-end")

	shuffles := g.shuffles()
	want := g.workload.exchanges
	if g.shuffled {
		want++
	}
	if len(shuffles) != want {
		g.T.Fatalf("the group has the shuffles %q, want %d", shuffles, want)
	}
	if want > 0 {
		g.leaveUnread(binary, shuffles)
	}
	g.assertOpenState(binary)
}

// leaveUnread has a binary write a part of the input to each shuffle without reading it back. The last
// shuffle is blocked first, since nothing reaches it once an earlier shuffle is blocked.
func (g *group) leaveUnread(binary string, shuffles []string) {
	stop := g.start(binary)
	var unblocks []func()
	for _, topic := range slices.Backward(shuffles) {
		unblocks = append(unblocks, g.block(topic))
		before := g.endOffsets(topic)
		g.feed()
		g.awaitCommitted()
		testbed.Eventually(g.T, topic+" grows", func() bool { return g.endOffsets(topic) > before })
	}
	stop()
	for _, unblock := range unblocks {
		unblock()
	}

	for _, topic := range shuffles {
		if g.unread(topic) == 0 {
			g.T.Fatalf("%s has no unread record", topic)
		}
	}
}

// assertOpenState ends the test unless the group's checkpoints hold state.
func (g *group) assertOpenState(binary string) {
	g.T.Helper()
	var storedBytes int64
	holding := map[string]bool{} // the topics whose tasks hold windows or rows
	for _, task := range g.tasks(binary) {
		storedBytes += task.StoredBytes
		if task.Held > 0 {
			holding[task.Topic] = true
		}
	}

	// Running aggregates and remembered ids do not count as held, so they show only in the size of the
	// checkpoints. An empty task's checkpoint takes a few hundred bytes.
	if g.workload.running || g.workload.duplicates {
		if storedBytes < 10_000 {
			g.T.Fatalf("no state is open: the checkpoints take only %d bytes", storedBytes)
		}
		return
	}
	if want := max(1, g.workload.holdingTiers); len(holding) < want {
		g.T.Fatalf("%d tiers have open state, want %d", len(holding), want)
	}
}

// finish has a binary read the rest of the input and flush. It takes two runs, so that the second
// restores chains to which both binaries have written.
func (g *group) finish(binary string) {
	g.feed()
	g.run(binary, "run", "--until-end")
	g.feedRest()
	g.run(binary, "run", "--until-end", "--flush")
}

// compareWithUninterrupted ends the test unless the group has no dead letter, and has the results that a
// binary gives when it reads the whole input in one run.
func (g *group) compareWithUninterrupted(binary string) {
	reference := newGroup(g.T, g.workload, g.shuffled)
	reference.feedRest()
	reference.run(binary, "run", "--until-end", "--flush")
	want := reference.results()
	if len(want) < users {
		g.T.Fatalf("the uninterrupted run gave only %d results", len(want))
	}

	testbed.SameLines(g.T, g.Values(g.DeadLetters()), nil)
	testbed.SameLines(g.T, g.results(), want)
}

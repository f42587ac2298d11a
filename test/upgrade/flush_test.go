//go:build unix

package upgrade

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// The release's flush has raised the watermark for good, so the events behind that are late for both binaries.
func TestThisBinaryGoesOnAfterTheReleasesFlush(t *testing.T) {
	t.Parallel()
	release, current := binaries(t)
	onBothPaths(t, sessions, func(g *group) {
		reference := newGroup(g.T, g.workload, g.shuffled)
		for each, binary := range map[*group]string{g: current, reference: release} {
			each.feed()
			each.run(release, "run", "--until-end", "--flush")
			flushed := len(each.results())

			each.finish(binary)
			if len(each.results()) == flushed {
				g.T.Fatal("no result has followed the flush")
			}
		}
		testbed.SameLines(g.T, g.results(), reference.results())
	})
}

// The release's sources have sent the watermark of its flush, and the receivers have yet to read that.
func TestThisBinaryEndsAFlushThatTheReleaseBegan(t *testing.T) {
	t.Parallel()
	release, current := binaries(t)
	g := newGroup(t, twoStages, true)
	g.feedRest()
	g.run(release, "run", "--until-end")

	unblock := g.block(g.Shuffle())
	before := g.endOffsets(g.Shuffle())
	stop := g.start(release, "--until-end", "--flush")
	testbed.Eventually(t, "the sources have moved", func() bool { return g.endOffsets(g.Shuffle()) > before })
	stop()
	unblock()
	if g.unread(g.Shuffle()) == 0 {
		t.Fatal("the receivers have read the watermarks of the flush")
	}
	g.assertOpenState(release)

	g.run(current, "run", "--until-end", "--flush")
	g.compareWithUninterrupted(release)
}

//go:build unix

package upgrade

import "testing"

func TestThisBinaryRescalesWhatTheReleaseLeft(t *testing.T) {
	t.Parallel()
	release, current := binaries(t)
	for _, w := range []workload{sessions, twoStages} {
		onBothPaths(t, w, func(g *group) {
			g.begin(release)
			g.auto = true
			g.run(current, "rescale", "--partitions", "2")
			g.finish(current)
			g.auto = false
			g.compareWithUninterrupted(release)
		})
	}
}

package rescale_test

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestARescaleDoesNotPrintResultsThatBelongInATopic(t *testing.T) {
	t.Parallel()
	g := newGroup(testbed.Embedded(t)).feed(100).run()
	g.set("OUTPUT_TOPIC=").refusesToRescale(3, "SESSIONIZER_OUTPUT_TOPIC", g.Output)
}

func TestARescaleTakesAChangedQueryAsAReplicaDoes(t *testing.T) {
	t.Parallel()
	changed := strings.NewReplacer("'1m'", "'20s'", "count(*)", "count(*), max(cents)").Replace(sessions)
	results := func(partitions int32) []string {
		g := newGroup(testbed.Embedded(t)).feed(300).run().set(changed)
		g.refusesToRescale(3, "SESSIONIZER_ACCEPT=aggregates,window")
		g.set("ACCEPT=aggregates,window")
		if partitions == 2 {
			g.run()
		} else {
			g.rescale(partitions)
		}
		g.set("ACCEPT=").feed(300).flush()
		return g.Values(g.Output)
	}
	want := results(2)
	testbed.SameLines(t, results(1), want)
	testbed.SameLines(t, results(3), want)
}

package engine_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// Each restore reads the fixture's sections, the deltas that follow them, and perhaps part of a base.
func TestAFixturesChainGoesOnThroughDeltasABaseAndCompactions(t *testing.T) {
	t.Parallel()
	for _, path := range fixturePaths(t) {
		f := readFixture(t, path)
		if f.Sources != nil || strings.HasSuffix(path, "-packed.json") {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := f.open(t).settle()
			d := f.open(t)
			d.set.Task(clicks).Compact()
			d.settle()
			for i, line := range fixtureLines(storedLines, allLines) {
				want.feed(line)
				d.feed(line).commit(d.set.Tasks())
				if i%5 == 3 {
					d.beginBase(clicks)
				}
				d.checkpoint(clicks, 1)
				switch i % 5 {
				case 0, 4:
					d.restore(clicks)
				case 1, 3:
					d.set.Task(clicks).Compact()
				}
			}
			testbed.SameLines(t, sorted(d.flush().results), sorted(want.flush().results))
		})
	}
}

func TestARescaleGivesIDsWithNoKeyGroupOnlyToPartitionsThatMayHaveTheirKeys(t *testing.T) {
	t.Parallel()
	f := readFixture(t, "testdata/v2-shuffle.json")
	seenIDs := func(d *driver) (count int) {
		for _, receiver := range d.layout.Receivers() {
			count += d.set.Task(receiver).State().SeenIDs()
		}
		return count
	}

	// Of three partitions, two may have keys of each of the fixture's two.
	d := f.open(t).settle()
	before := seenIDs(d)
	if after := seenIDs(d.rescale(3)); before == 0 || after > 2*before {
		t.Errorf("%d ids have become %d", before, after)
	}

	retries := fixtureLines(storedLines-10, allLines)
	want := f.open(t).feed(retries...).flush().results
	testbed.SameLines(t, sorted(d.feed(retries...).flush().results), sorted(want))
}

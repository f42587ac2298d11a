//go:build unix

package main

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestResetTakesCommittedAndTombstones(t *testing.T) {
	t.Parallel()
	sh := afterThreeEvents(testbed.Embedded(t))
	testbed.Mentions(t, sh.expect(exitWrong, "reset", "--tombstones", "--yes"), "SESSIONIZER_OUTPUT_MODE=upsert")
	testbed.Mentions(t, sh.expect(exitWrong, "reset", "--from", "soon"), "committed")

	sh.job = append(sh.job, "OUTPUT_MODE=upsert")
	sh.expect(exitDone, "run", "--until-end", "--flush")
	testbed.Mentions(t, sh.expect(exitDone, "reset", "--from", "committed", "--yes"), "from offset 3")
	testbed.Mentions(t, sh.expect(exitWrong, "reset"), "Without tombstones, the 2 results", "nothing was deleted")
	testbed.Mentions(t, sh.expect(exitDone, "reset", "--tombstones", "--yes"), "Wrote 2 tombstones")
}

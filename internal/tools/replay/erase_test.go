package replay_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var erasingJob = []string{"KEY=k", "TIME=t", "GAP=10s", "FORGET_WHEN=forget"}

func TestSortedFilesEraseAsTheSortedStreamDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var lines []string
	for second := range 3000 {
		lines = append(lines, fmt.Sprintf(`{"k":%d,"t":%d,"forget":%t}`, random.IntN(8), second, random.IntN(9) == 0))
	}
	want := runWith(t, append(erasingJob, "WATERMARK_DELAY=5s"), text(strings.Join(lines, "\n")))
	testbed.Mentions(t, want.summary.String(), fmt.Sprintf("0 bad, %d erased)", want.summary.Counts[engine.Erased]))

	inOrder, _ := runFiles(t, erasingJob, tightLimits, strings.Join(lines, "\n"))
	inOrder.expectSame(t, "a file in order", want)
	var mixed []string
	for _, i := range random.Perm(len(lines)) {
		mixed = append(mixed, lines[i])
	}
	shuffled, _ := runFiles(t, erasingJob, tightLimits, strings.Join(mixed, "\n"))
	shuffled.expectSame(t, "a shuffled file", want)
}

func TestARequestWithNoTimeIsSortedAfterTheEventsBeforeIt(t *testing.T) {
	const request = `{"k":"a","forget":true}` + "\n"
	before := request + `{"k":"a","t":3}` + "\n" + `{"k":"a","t":1}` + "\n"
	o, _ := runFiles(t, erasingJob, tightLimits, before, request+`{"k":"a","t":4}`)
	if o.err != nil || o.summary.Results != 1 || o.summary.Counts[engine.Erased] != 2 || o.summary.Waiting != 0 {
		t.Fatalf("the replay gave %v, %v", o.summary, o.err)
	}
	testbed.Mentions(t, o.results.String(), `"events":1,`, `"start":"1970-01-01T00:00:04`)
}

package task_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// In each seeded run, a group whose tasks crash and move at random must give the results of a Loopback.
func TestALoopbackGivesTheResultsOfAGroup(t *testing.T) {
	queries := []string{
		"SELECT k, count(*) AS n FROM e GROUP BY k, SESSION('10s')",
		"SELECT k, count(*) AS n FROM e GROUP BY k, SESSION('10s', max_events => 3)",
		"SELECT sum(n) AS n FROM (SELECT k, count(*) AS n FROM e GROUP BY k, SESSION('10s')) GROUP BY TUMBLE('1m')",
	}
	for seed := range 60 {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			g := newGroup()
			g.settings = append(g.settings, "QUERY="+queries[seed%len(queries)], "IDLE_TIMEOUT=0", "SHUFFLE_PARTITIONS=2")
			testbed.Must(t, g.configure(1+random.IntN(3)))

			times := make([]int, len(g.config.Layout.Inputs))
			for range 20 {
				for number := range times {
					times[number] += random.IntN(12)
					testbed.Must(t, g.command(fmt.Sprintf("produce in/%d k%d@%d", number, random.IntN(3), times[number])))
				}
				testbed.Must(t, g.command("assign a all"))
				testbed.Must(t, g.command([]string{"process a", "run", "wait 1s", "crash a", "assign a"}[random.IntN(5)]))
			}
			for _, line := range []string{"assign a all", "until-end a flush", "wait 10s"} {
				testbed.Must(t, g.command(line))
			}

			want := append(throughLoopback(g), "a has finished")
			testbed.SameLines(t, slices.Sorted(slices.Values(g.printed)), slices.Sorted(slices.Values(want)))
		})
	}
}

func TestALoopbackAsksItsDriverToFetchOnlyTheInput(t *testing.T) {
	g := newGroup()
	testbed.Must(t, g.configure(2))
	if !g.config.Layout.Shuffled() {
		t.Fatal("the layout has no shuffle")
	}
	loopback := task.NewLoopback(task.NewSet(g.config), nil)

	var fetched []string
	for _, fetch := range loopback.Ready(g.now).Fetches {
		fetched = append(fetched, fetch.Partition.String())
	}
	testbed.SameLines(t, fetched, []string{"in/0", "in/1"})
}

func TestRecordsBeyondALoopbacksFlushHoldNothingBack(t *testing.T) {
	g := newGroup()
	testbed.Must(t, g.configure(2))
	for _, line := range []string{"produce in/0 ada@100", "produce in/1 bob@100 bob@200 bob@300"} {
		testbed.Must(t, g.command(line))
	}
	r := g.newReplica("loopback")
	limits := g.observation(nil).Ends
	limits[record.Partition{Topic: "in", Number: 1}]++ // that record is yet to come, so the flush is not due
	r.set.StopAt(limits, true)
	loopback := task.NewLoopback(r.set, nil)

	testbed.Must(t, g.command("produce in/0 ada@101"))
	for range 4 {
		r.process()
		loopback.Observe(g.now, limitsWithGrowth(limits))
		loopback.Commit(g.now)
	}
	testbed.SameLines(t, r.output, []string{
		"result ada=1 in [100, 110)", "result bob=1 in [100, 110)", "result bob=1 in [200, 210)",
	})
}

// limitsWithGrowth returns ends that are one record beyond the limits.
func limitsWithGrowth(limits map[record.Partition]int64) map[record.Partition]int64 {
	ends := maps.Clone(limits)
	for partition := range ends {
		ends[partition]++
	}
	return ends
}

// throughLoopback flushes a group's input through a Loopback, and returns the output.
func throughLoopback(g *group) []string {
	r := g.newReplica("loopback")
	r.set.StopAt(g.observation(nil).Ends, true)
	loopback := task.NewLoopback(r.set, nil)
	for _, partition := range g.config.Layout.Receivers() {
		g.stalled[partition] = true // the Loopback delivers these records itself
	}
	for range 100 {
		r.process()
		loopback.Commit(g.now)
		if r.set.Finished() {
			return r.output
		}
	}
	return append(r.output, "the loopback has not finished")
}

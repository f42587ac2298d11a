package engine_test

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// rescale gives the input a shuffle, and every shuffle so many partitions.
func (d *driver) rescale(partitions int) *driver {
	testbed.Must(d.t, d.tryRescale(partitions))
	return d
}

func (d *driver) tryRescale(partitions int) error {
	d.settle().checkpointAll()
	layout := task.Layout{Inputs: d.layout.Inputs}
	for number, stage := range d.job.Plan.Stages {
		if number == 0 && !d.job.Plan.Stateless() || stage.Exchange {
			layout.Shuffles = append(layout.Shuffles, shuffleBefore(number, partitions))
		}
	}
	config := *d.config
	config.Layout = layout
	config.Shapes = layout.Shapes(d.job, func(string) int { return d.maxRecordBytes })
	rescale := task.Rescale{From: d.config, To: &config}

	var made []*task.Task
	if !rescale.KeepsInputTasks() {
		for _, input := range layout.Inputs {
			made = append(made, rescale.NewSource(d.set.Task(input)))
		}
	}
	for _, shuffle := range layout.Shuffles {
		for receivers := range slices.Chunk(shuffle.Receivers, 2) {
			joined, err := d.join(rescale, receivers)
			if err != nil {
				return err
			}
			made = append(made, joined...)
		}
	}

	for _, receiver := range d.layout.Receivers() {
		delete(d.stores, receiver)
		delete(d.commits, receiver)
	}
	for _, t := range made {
		d.storeBase(t)
	}
	d.layout = layout
	d.start(d.job)
	return nil
}

func (d *driver) join(rescale task.Rescale, receivers []record.Partition) ([]*task.Task, error) {
	join := rescale.NewJoin(receivers)
	for _, origin := range rescale.Origins(receivers) {
		if err := join.Add(d.set.Task(origin)); err != nil {
			return nil, err
		}
	}
	return join.Finish()
}

// storeBase starts a task's chain anew.
func (d *driver) storeBase(t *task.Task) {
	if d.stores[t.Partition()] == nil {
		d.stores[t.Partition()] = &partitionStore{}
	}
	t.Checkpointer().BeginBase()
	t.Checkpointer().SweepBase(math.MaxInt32)
	store := d.stores[t.Partition()]
	store.chain = [][]byte{t.Checkpointer().AppendChanges(nil)}
	store.identities = append(store.identities[:0], d.identity)
}

// rescaledQueries have every operator. Each gives one result for a window, unless there is lateness.
var rescaledQueries = map[string]string{
	"sessions": "SELECT k, count(*), sum(n), array_agg(n), first(id), last(id) FROM e GROUP BY k, SESSION('8s')",
	"rules": `SELECT k, count(*), sum(n), first(id) FROM e
		GROUP BY k, SESSION('8s', max_events => 4, end_when => n = 2)`,
	"tumbling": "SELECT k, count(DISTINCT n), first(id), last(id) FROM e GROUP BY k, TUMBLE('10s')",
	"sliding":  "SELECT k, sum(n), first(id), last(id) FROM e GROUP BY k, HOP('3s', '26s')",
	"running":  "SELECT k, sum(n) FROM e GROUP BY k",
	"functions": `SELECT k, id, lead(n) OVER w, sum(n) OVER w FROM e
		WINDOW w AS (PARTITION BY k, SESSION('20s') ORDER BY t)`,
	"top": "SELECT k, id FROM e QUALIFY row_number() OVER (PARTITION BY k, TUMBLE('30s') ORDER BY n DESC, id) < 3",
	"held": `WITH ahead AS (SELECT k, n, lead(n, 1, 0) OVER (PARTITION BY k ORDER BY t) AS next FROM e)
		SELECT k, n, sum(next) FROM ahead GROUP BY n, k, HOP('4s', '12s')`,
	"tiers": `SELECT n, count(*) FROM (SELECT k, count(*) AS n FROM e GROUP BY k, SESSION('8s'))
		GROUP BY n, TUMBLE('20s')`,
}

// rescaledEvent is an event of one of twelve keys. Its time is unique, so no order depends on its partition.
func rescaledEvent(random *rand.Rand, id, key, second int) string {
	return fmt.Sprintf(`{"k":%d,"t":%d.%04d,"n":%d,"id":%d}`, key, second, id, random.IntN(6), id)
}

func forRescaledQueries(t *testing.T, test func(t *testing.T, name string, random *rand.Rand, query string)) {
	t.Parallel()
	for name, query := range rescaledQueries {
		for seed := range uint64(4) {
			t.Run(fmt.Sprint(name, " ", seed), func(t *testing.T) { test(t, name, seeded(seed), "QUERY="+query) })
		}
	}
}

func TestRescalingUpAndDownChangesNoResult(t *testing.T) {
	forRescaledQueries(t, func(t *testing.T, _ string, random *rand.Rand, query string) {
		lines := manyLines(400, func(i int) string {
			return rescaledEvent(random, i, random.IntN(12), 1000+i/2-random.IntN(4))
		})
		lines = slices.Insert(lines, 205, lines[180:200]...) // their ids must follow their keys
		want := newDriver(t, nil, query, "DEDUP_BY=id").feed(lines...).flush()

		d := newShuffler(t, random, 2, 2, query, "DEDUP_BY=id")
		if d.job.Plan.Last().Exchange {
			d = newDriver(t, random, query, "DEDUP_BY=id")
		}
		for some := range slices.Chunk(lines, 50) {
			d.feed(some...).rescale(1 + random.IntN(7))
		}
		testbed.SameLines(t, sorted(d.flush().results), sorted(want.results))
		testbed.SameLines(t, d.rejected, nil)
	})
}

// newDirect returns a driver of several input partitions, with no shuffle of the input.
func newDirect(t testing.TB, random *rand.Rand, partitions int, settings ...string) *driver {
	job := newJob(t, settings...)
	layout := task.Layout{Inputs: record.Topic{Name: "clicks", Partitions: int32(partitions)}.AllPartitions()}
	for number, stage := range job.Plan.Stages {
		if stage.Exchange {
			layout.Shuffles = append(layout.Shuffles, shuffleBefore(number, 2))
		}
	}
	return startDriver(t, random, job, layout)
}

// feedTo is feed for one partition of the input.
func (d *driver) feedTo(partition int, lines ...string) *driver {
	records := recordsOf(lines...)
	for i := range records {
		records[i].Offset = d.offset
		d.offset++
	}
	d.appendTo(d.layout.Inputs[partition], records...)
	return d.settle()
}

func TestAGroupThatGetsAShuffleJudgesEachPartitionByItsOwnTime(t *testing.T) {
	forRescaledQueries(t, func(t *testing.T, name string, random *rand.Rand, query string) {
		settings := []string{query, pick(random, "ALLOWED_LATENESS=0s", "ALLOWED_LATENESS=15s")}
		id := 0
		events := func(partition, count int, secondOf func(i int) int) []string {
			return manyLines(count, func(i int) string {
				id++
				return rescaledEvent(random, id, partition+3*random.IntN(4), 1000+60*partition+secondOf(i))
			})
		}

		// The partitions are a minute apart. After the rescale come stragglers, and then events that move time on.
		var rounds [3][3][]string
		for partition := range 3 {
			rounds[0][partition] = events(partition, 60, func(i int) int { return i })
			rounds[1][partition] = events(partition, 25, func(int) int { return random.IntN(58) })
			rounds[2][partition] = events(partition, 100, func(i int) int { return 60 + 2*i })
		}
		run := func(d *driver, rescales bool) *driver {
			for round, byPartition := range rounds {
				for partition, lines := range byPartition {
					d.feedTo(partition, lines...)
				}
				if rescales && round < 2 {
					d.rescale(2 + round)
				}
			}
			return d.flush()
		}

		want := run(newDirect(t, nil, 3, settings...), false)
		got := run(newDirect(t, random, 3, settings...), true)
		testbed.SameLines(t, sorted(got.rejected), sorted(want.rejected))
		testbed.SameLines(t, lastPanes(t, got.results), lastPanes(t, want.results))
		if len(want.rejected) == 0 && name != "running" && name != "sliding" {
			t.Error("no event was late, so the partitions' times were not tried")
		}
	})
}

// lastPanes returns what is left of some results once each pane has replaced those that it supersedes.
func lastPanes(t *testing.T, results []string) []string {
	type stamped struct {
		ID   string `json:"_id"`
		Pane struct {
			Replaces []string
		} `json:"_pane"`
	}
	var rows []string
	byID := map[string]string{}
	for i, result := range parseResults[stamped](t, results) {
		for _, id := range result.Pane.Replaces {
			delete(byID, id)
		}
		if result.ID == "" || !strings.Contains(results[i], `"_pane"`) {
			rows = append(rows, results[i])
		} else {
			byID[result.ID] = panePattern.ReplaceAllString(results[i], "")
		}
	}
	return sorted(slices.AppendSeq(rows, maps.Values(byID)))
}

var panePattern = regexp.MustCompile(`,?"_pane":{[^}]*}`)

func TestAKeyInTwoPartitionsBecomesOneWithAShuffle(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"sessions", "tumbling", "sliding", "running"} {
		t.Run(name, func(t *testing.T) {
			settings := []string{"QUERY=" + rescaledQueries[name], "WATERMARK_DELAY=1h"}
			random := seeded(1)
			lines := manyLines(200, func(i int) string { return rescaledEvent(random, i, random.IntN(12), 1000+i) })
			want := newDriver(t, nil, settings...).feed(lines...).flush().results

			d := newDirect(t, random, 3, settings...).feed(lines[:150]...).rescale(2).feed(lines[150:]...).flush()
			testbed.SameLines(t, sorted(d.results), sorted(want))
		})
	}
}

func TestAKeyInTwoPartitionsLosesNoRowOfWindowFunctions(t *testing.T) {
	t.Parallel()
	for _, window := range []string{"", ", SESSION('20s')", ", SESSION('20s', max_events => 5)", ", TUMBLE('30s')"} {
		random := seeded(2)
		d := newDirect(t, random, 2, "QUERY=SELECT id, lead(n) OVER (PARTITION BY k"+window+" ORDER BY t) FROM e")
		for round := range 4 {
			for partition := range 2 {
				d.feedTo(partition, manyLines(30, func(i int) string {
					return rescaledEvent(random, round*60+partition*30+i, random.IntN(3), 1000+round*30+partition*25+i)
				})...)
			}
			d.rescale(2 + round%2)
		}

		ids := map[int]bool{}
		for _, row := range parseResults[struct{ ID int }](t, d.flush().results) {
			ids[row.ID] = true
		}
		if len(ids) != 240 || len(d.results) != 240 {
			t.Errorf("with %q, 240 events gave %d rows of %d events", window, len(d.results), len(ids))
		}
	}
}

func TestARescaleIsRefusedIfAWindowWithPanesWouldGetAnotherID(t *testing.T) {
	t.Parallel()
	d := newDirect(t, nil, 2, "KEY=k", "GAP=10s", "ALLOWED_LATENESS=1m")
	d.feedTo(0, line("a", 100)).flush().feedTo(1, line("b", 50), line("c", 70))
	if err := d.tryRescale(1); !errors.Is(err, engine.ErrIDsWouldChange) {
		t.Errorf("got the error %v", err)
	}
}

// storedBeforeAShuffle returns a driver that has read a fixture's lines from two partitions, by key, and has then
// been given a shuffle. The partitions are at different times.
func storedBeforeAShuffle(t *testing.T, settings []string) *driver {
	d := newDirect(t, nil, 2, settings...)
	for _, line := range fixtureLines(0, storedLines) {
		partition := 1
		if strings.Contains(line, `"k":0`) {
			partition = 0
		}
		d.feedTo(partition, line)
	}
	return d.rescale(2).restart(settings...)
}

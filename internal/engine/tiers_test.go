package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestSiftingBeforeAShuffleChangesNoTopN(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 0))
	for round := range 24 {
		// A rare value can settle whether the others are ordered as text or as numbers.
		rare := []string{`"x"`, "7", "null", `"8"`}[random.IntN(4)]
		var lines []string
		for i := range 1500 {
			v := fmt.Sprintf(`"%s%d"`, []string{"", "p"}[round%2], random.IntN(120))
			if random.IntN(300) == 0 {
				v = rare
			}
			lines = append(lines, fmt.Sprintf(`{"k":%d,"g":%d,"v":%s,"t":%d}`, random.IntN(600), random.IntN(1+round%3*200), v, 1e9+i/40))
		}
		settings := []string{"TIME=t", fmt.Sprintf(
			"QUERY=SELECT k, count(*) AS n, last(v) AS w, %s() OVER (PARTITION BY window, g ORDER BY %s) AS place FROM e GROUP BY k, g, HOP('10s', '20s') QUALIFY place <= 3",
			[]string{"row_number", "rank", "dense_rank"}[random.IntN(3)], []string{"w", "n DESC, w DESC", "n"}[random.IntN(3)])}
		want := newDriver(t, nil, settings...).feed(lines...).flush().results
		got := runInTiers(t, random, lines, settings...).results
		if len(want) < 12 {
			t.Fatalf("%s gave only %d results", settings, len(want))
		}
		testbed.SameLines(t, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	}
}

func TestATopNShufflesFewOfItsRows(t *testing.T) {
	d := newDriver(t, nil, "TIME=t", "QUERY=SELECT k, sum(v) AS n FROM e GROUP BY k, TUMBLE('1h') QUALIFY rank() OVER (PARTITION BY window ORDER BY n DESC) <= 3")
	d.state = engine.NewPartState(d.job, engine.Part{To: 1, Out: new(d.job.Shape(1, 1, 1, 1<<20))}, 0)
	for k, v := range rand.New(rand.NewPCG(5, 0)).Perm(2000) {
		d.feed(fmt.Sprintf(`{"k":%d,"v":%d,"t":1000000000}`, k, v))
	}
	if rows, _ := d.flush().state.Sender().Pending(); rows < 3 || rows > 100 {
		t.Errorf("%d of 2000 rows are shuffled", rows)
	}
}

// tier is the tasks that run the stages between two shuffles.
type tier struct {
	tasks  []*driver
	unread [][]record.Record // for each task
}

// runInTiers runs a job on one input partition, with a shuffle wherever the plan has
// an exchange. Tasks take turns at random, with restores. It returns the first task,
// with the results of all.
func runInTiers(t *testing.T, random *rand.Rand, lines []string, settings ...string) *driver {
	tiers := newTiers(t, random, settings)
	head := tiers[0].tasks[0]
	later := tiers[1:]
	step := func() (busy bool) {
		for _, x := range later {
			for i, d := range x.tasks {
				if random.IntN(3) > 0 && (len(x.unread[i]) > 0 || d.state.Backlog()) {
					d.worker.SetLimit(1 << random.IntN(16))
					progress, err := d.worker.Receive(d.state, nil, x.unread[i], clock, head)
					testbed.Must(t, err)
					x.unread[i] = x.unread[i][progress.Records:]
					d.checkpoint()
				}
			}
		}
		return slices.ContainsFunc(later, func(x *tier) bool {
			return slices.ContainsFunc(x.unread, func(records []record.Record) bool { return len(records) > 0 }) ||
				slices.ContainsFunc(x.tasks, func(d *driver) bool { return d.state.Backlog() })
		})
	}
	for part := range slices.Chunk(lines, 1+random.IntN(40)) {
		head.feed(part...)
		step()
	}
	for holds := true; holds; {
		head.feed().checkpoint()
		for busy := true; busy; {
			busy = step()
		}
		holds = false
		for _, x := range tiers {
			for _, d := range x.tasks {
				if d.state.Size().Held() > 0 {
					holds = true
					head.state.Raise(exchange.Time{Watermark: d.state.Horizon().Expire})
				}
			}
		}
	}
	for _, d := range tiers[len(tiers)-1].tasks {
		for d.state.Unsent() > 0 {
			d.state.Publish()
			head.feed()
			step()
		}
	}
	testbed.SameLines(t, head.rejected, nil)
	return head
}

func newTiers(t *testing.T, random *rand.Rand, settings []string) (tiers []*tier) {
	job := newJob(t, settings...)
	part := engine.Part{}
	tasks := 1
	for part.From < len(job.Plan.Stages) {
		part.To = part.From + 1
		part.Out = nil
		for part.To < len(job.Plan.Stages) && !job.Plan.Stages[part.To].Exchange {
			part.To++
		}
		receivers := 1 + random.IntN(3)
		next := len(tiers) + 1
		own := part
		if part.To < len(job.Plan.Stages) {
			own.Out = new(job.Shape(part.To, tasks, receivers, 64<<10+1<<random.IntN(20)))
		}
		x := &tier{unread: make([][]record.Record, tasks)}
		for number := range tasks {
			d := newDriver(t, random, settings...)
			d.newState = func() *engine.State { return engine.NewPartState(d.job, own, number) }
			d.state = d.newState()
			if own.Out != nil {
				d.commit = func() {
					for _, r := range exchange.NewPacker(*own.Out).Pack([]exchange.Parcel{d.state.Sender().Take()}) {
						unread := &tiers[next].unread[r.Partition]
						*unread = append(*unread, record.Record{Value: r.Value})
					}
				}
			}
			x.tasks = append(x.tasks, d)
		}
		tiers = append(tiers, x)
		part = engine.Part{From: part.To, In: own.Out}
		tasks = receivers
	}
	return tiers
}

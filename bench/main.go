//go:build linux

// Command bench measures sessionizer's CPU and memory on a generated
// clickstream, beside encoding/json on the same events. docs/performance.md
// gives the method and the current figures.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

func main() {
	b := &bench{sessions: new(int64)}
	flag.IntVar(&b.events, "events", 3_000_000, "events to generate")
	flag.IntVar(&b.rounds, "rounds", 5, "times to run each workload; the median counts")
	flag.IntVar(&b.partition, "partition", 500_000, "rows in the larger window partition")
	flag.StringVar(&b.only, "only", "", "sessions, formats, queries or frames; by default all four")
	flag.StringVar(&b.against, "against", "", "another binary, such as the last release's; only plain sessions are then measured, with both in turn")
	flag.StringVar(&b.kafka, "kafka", os.Getenv("TEST_KAFKA"), "a broker; without one, only replay is measured")
	flag.StringVar(&b.redis, "redis", os.Getenv("TEST_REDIS"), "a Redis URL")
	flag.StringVar(&b.profiles, "profiles", "", "a folder to write CPU profiles to")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := b.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

type bench struct {
	events, rounds, partition    int
	kafka, redis, profiles, only string
	against                      string

	binary, file string
	settings     []string // besides jobSettings
	sessions     *int64   // as the first run gave them
}

// cost is what one run took.
type cost struct {
	cpu       time.Duration // user and system, Redis's included
	redisCPU  time.Duration
	wall      time.Duration
	peakBytes int64
}

// workload is one way of processing the events.
type workload struct {
	name    string
	target  float64 // times the rate of base
	base    *workload
	measure func(context.Context) (cost, error)
	// inProcess does the same work in this process, for profiles.
	inProcess func(context.Context) error
	costs     []cost
}

func (b *bench) run(ctx context.Context) error {
	switch {
	case b.events < 1000 || b.rounds < 1 || b.partition < 100:
		return fmt.Errorf("-events, -rounds and -partition must be at least 1000, 1 and 100, not %d, %d and %d", b.events, b.rounds, b.partition)
	case !slices.Contains([]string{"", "sessions", "formats", "queries", "frames"}, b.only):
		return fmt.Errorf("-only takes sessions, formats, queries or frames, not %q", b.only)
	case b.only == "frames":
		return b.printGrowth(ctx)
	}
	dir, err := os.MkdirTemp("", "sessionizer-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b.binary, b.file = filepath.Join(dir, "sessionizer"), filepath.Join(dir, "events.jsonl")
	if err := rig.Build(ctx, "cmd/sessionizer", b.binary); err != nil {
		return err
	}
	size, err := b.writeFile()
	if err != nil {
		return err
	}
	fmt.Printf("%d events of %d bytes; %s, %d cores; the median of %d rounds\n\n", b.events, size/int64(b.events)-1, runtime.Version(), runtime.NumCPU(), b.rounds)
	if b.against != "" {
		return b.runAgainst(ctx)
	}
	for _, part := range []struct {
		name string
		run  func(context.Context) error
	}{{"sessions", b.runSessions}, {"formats", b.runFormats}, {"queries", b.runQueries}, {"frames", b.printGrowth}} {
		if err == nil && (b.only == "" || b.only == part.name) {
			err = part.run(ctx)
		}
	}
	return err
}

func (b *bench) runQueries(ctx context.Context) error {
	var workloads []*workload
	for _, q := range queryWorkloads {
		workloads = append(workloads, &workload{name: q.name, measure: b.replayQuery(q)})
	}
	if err := b.measure(ctx, workloads); err != nil {
		return err
	}
	b.printCosts(workloads)
	return b.printHopAgainstTumble(workloads[0], workloads[1])
}

func (b *bench) runSessions(ctx context.Context) error {
	unmarshal := &workload{name: "encoding/json", measure: b.unmarshal}
	workloads := []*workload{
		unmarshal,
		{name: "replay", target: 4, base: unmarshal, measure: b.replay, inProcess: b.replayInProcess},
	}
	if b.kafka == "" || b.redis == "" {
		fmt.Print("Kafka to Kafka is skipped. For real servers: eval \"$(scripts/servers start)\"\n\n")
	} else {
		keyed, err := b.fillKafka(ctx, events(b.events), false)
		if err != nil {
			return err
		}
		defer keyed.close()
		spread, err := b.fillKafka(ctx, events(b.events), true)
		if err != nil {
			return err
		}
		defer spread.close()
		direct := &workload{name: "Kafka to Kafka", target: 2.5, base: unmarshal, measure: keyed.measure, inProcess: keyed.inProcess}
		workloads = append(workloads, direct, &workload{name: "shuffled", target: 0.6, base: direct, measure: spread.measure, inProcess: spread.inProcess})
	}
	if err := b.measure(ctx, workloads); err != nil {
		return err
	}
	b.printCosts(workloads)
	fmt.Printf("Each run gave %d sessions that hold every event.\n\n", *b.sessions)
	defer fmt.Println()
	return b.printMemory(ctx, workloads[1:])
}

// measure runs the workloads in turn, round after round.
func (b *bench) measure(ctx context.Context, workloads []*workload) error {
	for range b.rounds {
		for _, w := range workloads {
			c, err := w.measure(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", w.name, err)
			}
			w.costs = append(w.costs, c)
		}
	}
	return nil
}

func (w *workload) median() cost {
	slices.SortFunc(w.costs, func(a, b cost) int { return int(a.cpu - b.cpu) })
	return w.costs[len(w.costs)/2]
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "MISSED"
}

func (b *bench) printCosts(workloads []*workload) {
	rate := func(d time.Duration) float64 { return float64(b.events) / d.Seconds() }
	for _, w := range workloads {
		c := w.median()
		fmt.Printf("%-16s %8.0f events a CPU-second (%.0f to %.0f)\n", w.name, rate(c.cpu), rate(w.costs[len(w.costs)-1].cpu), rate(w.costs[0].cpu))
		if w.target > 0 {
			ratio := rate(c.cpu) / rate(w.base.median().cpu)
			fmt.Printf("%25.2f times %s; target %g: %s\n", ratio, w.base.name, w.target, verdict(ratio >= w.target))
		}
		if c.wall > 0 {
			fmt.Printf("%25.0f events a second, start-up included\n%25d MiB peak resident memory\n", rate(c.wall), c.peakBytes>>20)
		}
		if c.redisCPU > 0 {
			fmt.Printf("%24.1f%% of the CPU is Redis's\n", 100*c.redisCPU.Seconds()/c.cpu.Seconds())
		}
	}
	fmt.Println()
}

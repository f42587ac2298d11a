//go:build linux

// Command bench measures sessionizer's CPU and memory on a generated
// clickstream, beside encoding/json on the same events. bench/compare measures
// the CPU from Kafka to Kafka. docs/performance.md gives the method and the
// current figures.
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
	"strconv"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

func main() {
	b := &bench{sessions: new(int64)}
	flag.IntVar(&b.events, "events", 3_000_000, "events to generate; for -only journeys, 2,000,000 by default")
	flag.IntVar(&b.rounds, "rounds", 5, "times to run each workload; the median counts; for -only journeys, 3 by default")
	flag.IntVar(&b.partitionRows, "partition", 500_000, "rows in the larger window partition")
	flag.StringVar(&b.only, "only", "",
		"sessions, formats, parquet, queries, order, frames, journeys, partitions, state, live or rescale; "+
			"by default the first seven")
	flag.Func("partitions", "for -only partitions, a number to measure; by default 12, 128 and 512", b.addPartitionCount)
	flag.StringVar(&b.against, "against", "",
		"another binary, such as the last release's; only plain sessions are then replayed, with both in turn, "+
			"or -only partitions measures that binary")
	flag.StringVar(&b.kafka, "kafka", os.Getenv("TEST_KAFKA"), "a broker, for the parts that run the service")
	flag.StringVar(&b.redis, "redis", os.Getenv("TEST_REDIS"), "a Redis URL")
	flag.StringVar(&b.profiles, "profiles", "", "a folder to write a CPU profile of replay to")
	flag.Parse()
	if b.only == "journeys" {
		b.events = journeyEvents
		b.rounds = journeyRounds
		flag.Parse() // The flags that were given win over those defaults.
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := b.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// bench is the benchmark's configuration. A workload with other settings or another input takes a copy.
type bench struct {
	// The flags.
	events        int
	rounds        int
	partitionRows int
	only          string
	against       string
	kafka         string
	redis         string
	profiles      string

	partitionCounts []int

	binary   string   // the path of the sessionizer to measure
	file     string   // the path of the events
	settings []string // variables that follow jobSettings
	// sessions is the number of sessions that the first run gave, and that every later run must give.
	// All copies of the bench share it.
	sessions *int64
}

func (b *bench) hasServers() bool { return b.kafka != "" && b.redis != "" }

// connect reaches the servers, for a part of the benchmark that cannot run without them.
func (b *bench) connect() (*rig.Servers, error) {
	if !b.hasServers() {
		return nil, fmt.Errorf("-only %s needs -kafka and -redis", b.only)
	}
	return rig.Connect(b.kafka, b.redis)
}

func (b *bench) addPartitionCount(text string) error {
	count, err := strconv.Atoi(text)
	b.partitionCounts = append(b.partitionCounts, count)
	return err
}

func (b *bench) validate() error {
	if b.events < 1000 || b.rounds < 1 || b.partitionRows < 100 {
		return fmt.Errorf("-events, -rounds and -partition must be at least 1000, 1 and 100, not %d, %d and %d",
			b.events, b.rounds, b.partitionRows)
	}
	parts := []string{
		"", "sessions", "formats", "parquet", "queries", "order", "frames", "journeys",
		"partitions", "state", "live", "rescale",
	}
	if !slices.Contains(parts, b.only) {
		return fmt.Errorf("-only takes one of %q, not %q", parts[1:], b.only)
	}
	return nil
}

func (b *bench) run(ctx context.Context) error {
	if err := b.validate(); err != nil {
		return err
	}
	if b.only == "frames" {
		return b.runFrames(ctx) // This part needs neither the binary nor the file.
	}

	dir, err := os.MkdirTemp("", "sessionizer-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	b.binary = filepath.Join(dir, "sessionizer")
	if err := rig.Build(ctx, "cmd/sessionizer", b.binary); err != nil {
		return err
	}
	if b.only == "partitions" {
		return b.runPartitions(ctx)
	}
	if b.only == "state" {
		return b.runState(ctx)
	}
	if b.only == "live" {
		return b.runLive(ctx)
	}
	if b.only == "rescale" {
		return b.runRescale(ctx)
	}
	b.file = filepath.Join(dir, "events.jsonl")
	if b.only == "journeys" {
		return b.runJourneys(ctx) // This part has its own events.
	}
	if err := b.writeEvents(); err != nil {
		return err
	}
	if b.against != "" {
		return b.runAgainst(ctx)
	}

	parts := []struct {
		name string
		run  func(context.Context) error
	}{
		{"sessions", b.runSessions},
		{"formats", b.runFormats},
		{"parquet", b.runParquet},
		{"queries", b.runQueries},
		{"order", b.runOrder},
		{"frames", b.runFrames},
		{"journeys", b.runJourneys},
	}
	for _, part := range parts {
		if b.only != "" && b.only != part.name {
			continue
		}
		if err := part.run(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) writeEvents() error {
	size, err := rig.WriteEvents(b.file, events(b.events))
	if err != nil {
		return err
	}
	eventBytes := size/int64(b.events) - 1 // without the newline
	fmt.Printf("%d events of %d bytes; %s, %d cores; the median of %d rounds\n\n",
		b.events, eventBytes, runtime.Version(), runtime.NumCPU(), b.rounds)
	return nil
}

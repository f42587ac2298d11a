//go:build linux

// Command compare runs sessionizer, Flink and Kafka Streams one after another on
// the same broker and events, and prints what each cost. docs/performance.md
// gives the method and the current figures.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/report"
)

type options struct {
	only, engines            selection
	scale                    float64
	rounds, brokerPID        int
	commit, limit            time.Duration
	kafka, redis, binary     string
	results, chart, profiles string
}

func main() {
	log.SetFlags(log.Ltime)
	o, err := parseFlags()
	if err == nil {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		err = compare(ctx, o)
		stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func parseFlags() (o options, err error) {
	o.only.known, o.engines.known = partNames(), []string{string(report.Sessionizer)}
	for _, peer := range report.Peers {
		o.engines.known = append(o.engines.known, string(peer))
		for _, store := range report.Stores {
			o.engines.known = append(o.engines.known, storeName(peer, store))
		}
	}
	flag.Var(&o.only, "only", "what to measure, as a `list` with commas; by default all of "+o.only.choices())
	flag.Var(&o.engines, "engines", "whom to measure, as a `list` with commas; by default all of "+o.engines.choices())
	flag.Float64Var(&o.scale, "scale", 1, "shrinks every input, for a quick check; under 0.1, the defaults become -rounds 1 -commit 100ms")
	flag.IntVar(&o.rounds, "rounds", 3, "times to run sessionizer, of which the median counts; the two largest inputs run once, and replay 2n-1 times")
	flag.DurationVar(&o.commit, "commit", time.Second, "everyone's commit interval; long-commit has ten times this")
	flag.DurationVar(&o.limit, "limit", 10*time.Minute, "the longest that one run may take")
	flag.StringVar(&o.kafka, "kafka", os.Getenv("TEST_KAFKA"), "a broker; with neither this nor -redis, scripts/servers starts both")
	flag.StringVar(&o.redis, "redis", os.Getenv("TEST_REDIS"), "a Redis URL")
	flag.IntVar(&o.brokerPID, "broker-pid", 0, "the broker's process, for its CPU; found unasked if scripts/servers started it")
	flag.StringVar(&o.binary, "binary", "", "the sessionizer to measure; by default it is built")
	flag.StringVar(&o.results, "results", "", "a JSON `file` that keeps each measurement at once; the report includes what it already holds")
	flag.StringVar(&o.chart, "chart", "", "an SVG `file` to write")
	flag.StringVar(&o.profiles, "profiles", "", "a `folder` for a CPU profile of sessionizer on each workload, from one more run")
	flag.Parse()
	if o.scale < 0.1 {
		o.rounds = 1
		o.commit = 100 * time.Millisecond
		flag.Parse() // what was given still holds
	}
	switch {
	case flag.NArg() > 0:
		err = fmt.Errorf("%q is not a flag", flag.Arg(0))
	case !(o.scale >= 0.001 && o.scale <= 1):
		err = fmt.Errorf("-scale must be from 0.001 to 1, not %g", o.scale)
	case o.rounds < 1 || o.commit < 10*time.Millisecond || o.limit <= 0:
		err = errors.New("-rounds must be at least 1, -commit at least 10ms, and -limit above 0")
	case (o.kafka == "") != (o.redis == ""):
		err = errors.New("give both -kafka and -redis, or neither")
	}
	return o, err
}

func storeName(peer report.Engine, store report.Store) string {
	return string(peer) + "-" + string(store)
}

// stores returns those of a peer that are to be measured.
func (o options) stores(peer report.Engine) []report.Store {
	return slices.DeleteFunc(slices.Clone(report.Stores), func(store report.Store) bool {
		return !o.engines.has(string(peer)) && !o.engines.has(storeName(peer, store))
	})
}

// scaled returns a size at the scale.
func (o options) scaled(n int) int { return max(1, int(float64(n)*o.scale)) }

// selection is a flag that names some of the known, or none. Unset, it has them all.
type selection struct{ known, chosen []string }

func (s *selection) String() string { return strings.Join(s.chosen, ",") }

func (s *selection) Set(list string) error {
	s.chosen = strings.Split(list, ",")
	for _, name := range s.chosen {
		if name != "none" && !slices.Contains(s.known, name) {
			return fmt.Errorf("%q is not one of %s", name, s.choices())
		}
	}
	return nil
}

func (s *selection) choices() string { return strings.Join(s.known, ", ") + "; or none" }

func (s *selection) has(name string) bool { return s.chosen == nil || slices.Contains(s.chosen, name) }

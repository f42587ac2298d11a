//go:build linux

// Command compare runs sessionizer, Flink and Kafka Streams in turns on the same
// broker and events, and prints what each cost. docs/performance.md gives the
// method and the current figures.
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

// options are the flags, whose help describes them.
type options struct {
	only      selection
	engines   selection
	scale     float64
	rounds    int
	commit    time.Duration
	limit     time.Duration
	kafka     string
	redis     string
	brokerPID int
	binary    string
	against   string
	results   string
	chart     string
	profiles  string
}

func main() {
	log.SetFlags(log.Ltime)
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func run() error {
	o, err := parseFlags()
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return compare(ctx, o)
}

func parseFlags() (options, error) {
	o := options{
		only:    selection{known: partNames()},
		engines: selection{known: engineNames()},
	}
	flag.Var(&o.only, "only", "what to measure, as a `list` with commas, of "+o.only.choices()+"; by default all")
	flag.Var(&o.engines, "engines",
		"the engines to measure, as a `list` with commas, of "+o.engines.choices()+
			"; by default sessionizer and each workload's usual peers")
	flag.Float64Var(&o.scale, "scale", 1,
		"shrinks every input, for a quick check; under 0.1, the defaults become -rounds 1 -commit 100ms")
	flag.IntVar(&o.rounds, "rounds", 3, "times to run each engine, of which the median counts; replay runs 2n-1 times")
	flag.DurationVar(&o.commit, "commit", time.Second, "every engine's commit interval; long-commit has ten times this")
	flag.DurationVar(&o.limit, "limit", 10*time.Minute, "the longest that one run may take")
	flag.StringVar(&o.kafka, "kafka", os.Getenv("TEST_KAFKA"),
		"a broker; with neither this nor -redis, scripts/servers starts both")
	flag.StringVar(&o.redis, "redis", os.Getenv("TEST_REDIS"), "a Redis URL")
	flag.IntVar(&o.brokerPID, "broker-pid", 0,
		"the broker's process, for its CPU; found automatically if scripts/servers started the broker")
	flag.StringVar(&o.binary, "binary", "", "the sessionizer to measure; by default it is built")
	flag.StringVar(&o.against, "against", "",
		"another sessionizer, such as the last release's `binary`, that takes turns with the one that is measured")
	flag.StringVar(&o.results, "results", "",
		"a JSON `file` that keeps each measurement at once; the report includes what the file already holds")
	flag.StringVar(&o.chart, "chart", "", "an SVG `file` to write")
	flag.StringVar(&o.profiles, "profiles", "",
		"a `folder` for a CPU profile of sessionizer on each workload, from one more run")
	flag.Parse()

	if o.isQuick() {
		o.rounds = 1
		o.commit = 100 * time.Millisecond
		flag.Parse() // Flags that were given override these defaults.
	}
	if flag.NArg() > 0 {
		return o, fmt.Errorf("%q is not a flag", flag.Arg(0))
	}
	return o, o.validate()
}

func (o options) validate() error {
	scaleIsInRange := o.scale >= 0.001 && o.scale <= 1 // false for NaN
	switch {
	case !scaleIsInRange:
		return fmt.Errorf("-scale must be from 0.001 to 1, not %g", o.scale)
	case o.rounds < 1 || o.commit < 10*time.Millisecond || o.limit <= 0:
		return errors.New("-rounds must be at least 1, -commit at least 10ms, and -limit above 0")
	case (o.kafka == "") != (o.redis == ""):
		return errors.New("give both -kafka and -redis, or neither")
	case o.against != "" && !o.measuresSessionizer():
		return errors.New("-against needs sessionizer among -engines")
	}
	return nil
}

// isQuick reports whether the inputs are so small that the run only checks the comparison itself.
func (o options) isQuick() bool { return o.scale < 0.1 }

func (o options) measuresSessionizer() bool { return o.engines.has(string(report.Sessionizer)) }

// scaled returns a size multiplied by -scale, and at least 1.
func (o options) scaled(n int) int { return max(1, int(float64(n)*o.scale)) }

// selection is a flag that chooses some of the known names, "all" or "none". While unset, it has every name.
type selection struct{ known, chosen []string }

func (s *selection) String() string { return strings.Join(s.chosen, ",") }

func (s *selection) Set(list string) error {
	s.chosen = strings.Split(list, ",")
	for _, name := range s.chosen {
		if name != "all" && name != "none" && !slices.Contains(s.known, name) {
			return fmt.Errorf("%q is not one of %s", name, s.choices())
		}
	}
	return nil
}

func (s *selection) choices() string { return strings.Join(s.known, ", ") + ", all or none" }

func (s *selection) isUnset() bool { return s.chosen == nil }

func (s *selection) has(name string) bool {
	return s.isUnset() || slices.Contains(s.chosen, "all") || slices.Contains(s.chosen, name)
}

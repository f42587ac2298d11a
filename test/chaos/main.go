//go:build linux

// Command chaos runs the real binary on real servers, and checks from outside that
// faults lose and repeat nothing, that it stays flat under constant load, and how
// soon it recovers. docs/performance.md gives the method.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"
)

// options are the flags that all modes share.
type options struct {
	binary, jars, path string
	brokers            int
	seed               uint64
	rate               int64
	patience           time.Duration
	keep               bool
}

// mode is one of the program's jobs.
type mode interface {
	// prepare checks the mode's own flags, before anything starts.
	prepare(*options) error
	run(context.Context, *trial) error
}

func parse(args []string) (mode, options, error) {
	name := "faults"
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name = args[0]
		args = args[1:]
	}
	var (
		m     mode
		o     = options{brokers: 1}
		flags = flag.NewFlagSet("chaos [faults|soak|recovery]", flag.ExitOnError)
	)
	switch name {
	case "faults":
		m = newSuite(flags)
		o.brokers = 3
	case "soak":
		m = newSoak(flags)
	case "recovery":
		m = newRecovery(flags)
	default:
		return nil, o, fmt.Errorf("there is no mode %q; there are faults, soak and recovery", name)
	}
	flags.StringVar(&o.binary, "binary", "", "the sessionizer to test; by default it is built")
	flags.StringVar(&o.jars, "jars", "", "the folder of Kafka's jars; by default scripts/servers fetches them")
	flags.StringVar(&o.path, "path", "both", "direct, shuffled or both")
	flags.IntVar(&o.brokers, "brokers", o.brokers, "1 or 3")
	flags.Uint64Var(&o.seed, "seed", 1, "fixes the events and the schedule")
	flags.Int64Var(&o.rate, "rate", 1000, "events a second, on each path")
	flags.DurationVar(&o.patience, "patience", time.Minute, "the wait that counts as a stall")
	flags.BoolVar(&o.keep, "keep", false, "keep the logs also of a run that passes")
	_ = flags.Parse(args) // it exits on an error
	switch {
	case flags.NArg() > 0:
		return nil, o, fmt.Errorf("%s is not a flag, and the mode comes first", flags.Arg(0))
	case o.path != "both" && o.path != string(direct) && o.path != string(shuffled):
		return nil, o, errors.New("-path must be direct, shuffled or both")
	case o.brokers != 1 && o.brokers != 3:
		return nil, o, errors.New("-brokers must be 1 or 3")
	case o.rate < 100 || o.patience <= 0:
		return nil, o, errors.New("-rate must be at least 100, and -patience above zero")
	}
	err := m.prepare(&o)
	return m, o, err
}

func main() {
	m, o, err := parse(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err = conduct(ctx, m, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos: FAILED:", err)
		os.Exit(1)
	}
	fmt.Println("passed")
}

// say logs progress, by the clock that the children's logs use.
func say(format string, args ...any) {
	fmt.Fprintln(os.Stderr, time.Now().Format(time.TimeOnly), fmt.Sprintf(format, args...))
}

package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/sessionizer/sessionizer/internal/pipeline"
)

func (p *process) check(args []string) error {
	flags := flag.NewFlagSet("check", flag.ContinueOnError)
	connect := flags.Bool("connect", false, "")
	if err := parseOnlyFlags(flags, args); err != nil {
		return err
	}
	cfg, err := p.loadConfig()
	if err != nil {
		return err
	}
	fmt.Fprint(p.stdout, cfg.Job.Plan)
	if cfg.Job.Revises() {
		fmt.Fprintf(p.stdout, "  %-11s %s\n", "_pane", "its index and timing, and the _ids that it replaces")
	}
	switch {
	case cfg.Shuffles(1):
		fmt.Fprintf(p.stdout, "Shuffle\n  through topic %s\n", cfg.ShuffleTopic())
	case cfg.Shuffles(2):
		fmt.Fprintf(p.stdout, "Shuffle\n  through topic %s, unless the input has one partition\n", cfg.ShuffleTopic())
	default:
		fmt.Fprint(p.stdout, "Shuffle\n  none, so all events of a key must be in one partition\n")
	}
	if !*connect {
		return nil
	}
	if err := cfg.ForService(); err != nil {
		return err
	}
	fmt.Fprintln(p.stdout, "Connections")
	return pipeline.Check(context.Background(), cfg, p.stdout)
}

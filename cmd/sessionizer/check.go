package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"slices"

	"github.com/sessionizer/sessionizer/internal/config"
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
	printShuffles(p.stdout, cfg)
	if !*connect {
		return nil
	}
	if err := cfg.ForService(); err != nil {
		return err
	}
	fmt.Fprintln(p.stdout, "Connections")
	return pipeline.Check(context.Background(), cfg, p.stdout)
}

func printShuffles(out io.Writer, cfg *config.Config) {
	always, sometimes := cfg.Shuffles(max(1, len(cfg.InputTopics))), cfg.Shuffles(max(2, len(cfg.InputTopics)))
	fmt.Fprintln(out, "Shuffle")
	switch {
	case cfg.Job.Plan.Stateless():
		fmt.Fprintln(out, "  none")
	case len(sometimes) == 0:
		fmt.Fprintln(out, "  none, so all events of a key must be in one partition")
	case sometimes[0] > 0:
		fmt.Fprintln(out, "  into stage 1 none, so all events of a key must be in one partition")
	}
	for _, stage := range sometimes {
		line := "through topic " + cfg.ShuffleTopic(stage)
		if len(cfg.Job.Plan.Stages) > 1 {
			line = fmt.Sprintf("into stage %d %s", stage+1, line)
		}
		if !slices.Contains(always, stage) {
			line += ", unless the input has one partition"
		}
		fmt.Fprintln(out, " ", line)
	}
}

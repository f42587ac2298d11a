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
	if err := cfg.CheckShuffle(1); err != nil {
		return err
	}
	fmt.Fprint(p.stdout, cfg.Job.Plan)
	if !*connect {
		if cfg.CheckShuffle(2) != nil {
			fmt.Fprintln(p.stdout, "\nThe key is not the Kafka record's, so run needs a topic of one partition, or SESSIONIZER_SHUFFLE=never.")
		}
		return nil
	}
	if err := cfg.ForService(); err != nil {
		return err
	}
	fmt.Fprintln(p.stdout, "Connections")
	return pipeline.Check(context.Background(), cfg, p.stdout)
}

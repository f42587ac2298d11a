package main

import (
	"flag"
	"log/slog"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/service/rescale"
)

func (p *process) rescale(args []string) error {
	options := rescale.Options{Progress: p.stdout, Results: p.stdout}
	flags := flag.NewFlagSet("rescale", flag.ContinueOnError)
	countFlag(flags, "partitions", &options.Partitions, config.MaxShufflePartitions)
	if err := parseOnlyFlags(flags, args); err != nil {
		return err
	}
	if options.Partitions == 0 {
		return config.Errorf("rescale needs --partitions N, the number of partitions that the shuffle is to have")
	}
	cfg, err := p.loadService()
	if err != nil {
		return err
	}
	if cfg.OutputTopic == "" {
		options.Progress = p.stderr
	}

	memory.Pace()
	options.Memory = cfg.Kafka.Fetch.Memory
	options.Logger = p.logger(p.stderr, slog.LevelWarn)
	ctx, stop := untilSignal()
	defer stop()
	return rescale.Run(ctx, cfg, options)
}

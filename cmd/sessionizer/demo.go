package main

import (
	"flag"
	"log/slog"

	"github.com/sessionizer/sessionizer/internal/tools/demo"
)

func (p *process) demo(args []string) error {
	options := demo.Options{Environ: p.environ, Out: p.stdout, Logger: p.logger(p.stderr, slog.LevelWarn)}
	flags := flag.NewFlagSet("demo", flag.ContinueOnError)
	flags.BoolVar(&options.Serve, "serve", false, "")
	if err := parseOnlyFlags(flags, args); err != nil {
		return err
	}
	ctx, stop := untilSignal()
	defer stop()
	return demo.Run(ctx, options)
}

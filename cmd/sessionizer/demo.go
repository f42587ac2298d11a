package main

import (
	"context"
	"flag"
	"log/slog"

	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/tools/demo"
)

func (p *process) demo(args []string) error {
	flags := flag.NewFlagSet("demo", flag.ContinueOnError)
	serve := flags.Bool("serve", false, "")
	if err := parseOnlyFlags(flags, args); err != nil {
		return err
	}

	ctx, stop := untilSignal()
	defer stop()
	return demo.Run(ctx, demo.Options{
		Serve:      *serve,
		Environ:    p.environ,
		Out:        p.stdout,
		NewService: p.newDemoService,
	})
}

// demoService is the real service, as the demo runs it.
type demoService struct {
	*telemetry.Server
	cfg    *pipeline.Pipeline
	logger *slog.Logger
}

func (p *process) newDemoService(cfg *pipeline.Pipeline) (demo.Service, error) {
	server, err := telemetry.Listen(cfg)
	if err != nil {
		return nil, err
	}
	return demoService{Server: server, cfg: cfg, logger: p.logger(p.stderr, slog.LevelWarn)}, nil
}

func (d demoService) Run(ctx context.Context, untilEnd bool) error {
	return service.Run(ctx, d.cfg, service.Options{
		UntilEnd:  untilEnd,
		Flush:     untilEnd,
		Logger:    d.Page.CaptureWarnings(d.logger),
		Telemetry: d.Server,
	})
}

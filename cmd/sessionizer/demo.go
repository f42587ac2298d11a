package main

import (
	"flag"
	"log/slog"
	"strings"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/demo"
)

func (p *process) demo(args []string) error {
	// Any free port, so that the demo runs beside whatever has the usual one.
	options := demo.Options{HTTPAddr: "127.0.0.1:0", Out: p.stdout, Logger: newLogger(p.stderr, slog.LevelWarn)}
	flags := flag.NewFlagSet("demo", flag.ContinueOnError)
	flags.BoolVar(&options.Serve, "serve", false, "")
	if err := parseOnlyFlags(flags, args); err != nil {
		return err
	}
	for _, entry := range p.environ {
		if address, ok := strings.CutPrefix(entry, config.Prefix+"HTTP_ADDR="); ok && address != "" {
			options.HTTPAddr = address
		}
	}
	ctx, stop := untilSignal()
	defer stop()
	return demo.Run(ctx, options)
}

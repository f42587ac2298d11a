package main

import (
	"cmp"
	"flag"
	"io"
	"log/slog"
	"time"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/tools/eventfile"
	"github.com/sessionizer/sessionizer/internal/tools/profile"
)

func (p *process) profile(args []string) error {
	var options profile.Options
	flags := flag.NewFlagSet("profile", flag.ContinueOnError)
	flags.StringVar(&options.Key, "key", "", "")
	flags.StringVar(&options.Time, "time", "", "")
	paths, err := parseFlags(flags, args)
	if err != nil {
		return err
	}
	if len(paths) == 0 && isTerminal(p.stdin) {
		return config.Errorf("profile needs events: name a file or a folder, or pipe them in")
	}

	// Only the settings for reading times count, so the warnings about the others are left out.
	cfg, _, err := config.Load(p.environ)
	if err != nil {
		return err
	}
	log := p.logger(p.stderr, slog.LevelWarn)
	options.TimeFormat = cfg.Timing.Format
	options.MaxFuture = cfg.Timing.MaxFuture.Microseconds()
	options.Now = time.Now().UnixMicro()
	options.Warn = func(message string) { log.Warn(message) }

	files, err := eventfile.Find(paths, p.stdin, options.Warn)
	if err != nil {
		return err
	}
	found, err := profile.Run(files, options)
	if found == nil {
		return err
	}

	columns := profile.WidestColumns
	if screen := p.screen(); screen != nil {
		columns, _ = screen()
	}
	_, writeErr := io.WriteString(p.stdout, found.Report(paths, columns))
	return cmp.Or(err, writeErr)
}

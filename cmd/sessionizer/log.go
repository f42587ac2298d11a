package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/config"
)

// logSettings falls back on the defaults for what is wrong, which loading the settings then reports.
func (p *process) logSettings() (config.LogFormat, slog.Level) {
	settings, _ := config.LoadTelemetry(p.environ)
	switch {
	case settings.LogFormat == config.LogJSON || settings.LogFormat == config.LogText:
		return settings.LogFormat, settings.LogLevel
	case isTerminal(p.stderr):
		return config.LogAuto, settings.LogLevel
	case p.isService:
		return config.LogJSON, settings.LogLevel
	}
	return config.LogText, settings.LogLevel
}

// logger writes to w, which is stderr or leads there. It leaves out what is below
// least, unless the user asks for everything.
func (p *process) logger(w io.Writer, least slog.Level) *slog.Logger {
	format, level := p.logSettings()
	if level != slog.LevelDebug {
		level = max(level, least)
	}
	switch format {
	case config.LogJSON:
		return logging.JSON(w, level)
	case config.LogText:
		return logging.Text(w, level)
	}
	return logging.Readable(w, level, !slices.ContainsFunc(p.environ, func(entry string) bool {
		return strings.HasPrefix(entry, "NO_COLOR=") && entry != "NO_COLOR=" || entry == "TERM=dumb"
	}))
}

// fail writes a command's last words, and returns its exit status. A mistake in the
// settings is always plain text, since it may point into the query.
func (p *process) fail(err error) int {
	_, wrong := errors.AsType[config.Error](err)
	if format, _ := p.logSettings(); format == config.LogJSON && !wrong {
		p.logger(p.stderr, slog.LevelError).Error("stopped", "error", err)
	} else {
		fmt.Fprintln(p.stderr, "sessionizer:", err)
	}
	if wrong {
		return exitWrong
	}
	return exitFailed
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

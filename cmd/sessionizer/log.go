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

// logFormat returns the log's format and its lowest level. The format is LogAuto only for a terminal.
func (p *process) logFormat() (config.LogFormat, slog.Level) {
	p.loadLogSettings.Do(func() {
		// A wrong setting stays at its default here. The command reports it when it loads the settings.
		p.logSettings, _ = config.LoadTelemetry(p.environ)
	})

	format := p.logSettings.LogFormat
	if format == config.LogAuto && !isTerminal(p.stderr) {
		format = config.LogText
		if p.isService {
			format = config.LogJSON
		}
	}
	return format, p.logSettings.LogLevel
}

// logger returns a logger that writes to w, which is stderr or leads there. The logger leaves out the levels below
// least, unless the user asks for debug.
func (p *process) logger(w io.Writer, least slog.Level) *slog.Logger {
	format, level := p.logFormat()
	if level != slog.LevelDebug {
		level = max(level, least)
	}

	switch format {
	case config.LogJSON:
		return logging.JSON(w, level)
	case config.LogText:
		return logging.Text(w, level)
	}
	return logging.Readable(w, level, !slices.ContainsFunc(p.environ, forbidsColour))
}

// forbidsColour reports whether an entry of the environment asks for output without colours.
func forbidsColour(entry string) bool {
	name, text, _ := strings.Cut(entry, "=")
	if name == "NO_COLOR" {
		return text != ""
	}
	return name == "TERM" && text == "dumb"
}

// fail writes the error that ended a command, and returns the exit status. A mistake in the settings is always
// written as plain text, since its lines may point into the query.
func (p *process) fail(err error) int {
	if _, isMistake := errors.AsType[config.Error](err); isMistake {
		fmt.Fprintln(p.stderr, "sessionizer:", err)
		return exitWrong
	}

	if format, _ := p.logFormat(); format == config.LogJSON {
		p.logger(p.stderr, slog.LevelError).Error("stopped", "error", err)
	} else {
		fmt.Fprintln(p.stderr, "sessionizer:", err)
	}
	return exitFailed
}

// isTerminal takes any of the process's streams, which is a file unless a test stands in for it.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

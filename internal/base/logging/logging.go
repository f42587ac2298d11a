// Package logging makes the loggers: for a program to parse, or for a person to read.
// In each, a record is one line, whatever text it quotes.
package logging

import (
	"io"
	"log/slog"
)

// JSON returns a logger that writes one object a line, with the time in UTC and durations in seconds.
func JSON(w io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level, ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
		switch a.Value.Kind() {
		case slog.KindDuration:
			return slog.Float64(a.Key, a.Value.Duration().Seconds())
		case slog.KindTime:
			return slog.Time(a.Key, a.Value.Time().UTC())
		}
		return a
	}}))
}

// Text returns a logger that writes key=value pairs.
func Text(w io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level}))
}

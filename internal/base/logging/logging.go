// Package logging makes the loggers, for a program to parse or for a person to read, and throttles repeated warnings.
// Every logger writes one line for each log record, whatever text the record quotes.
package logging

import (
	"io"
	"log/slog"
)

// JSON returns a logger that writes one object a line, with the time in UTC and durations in seconds.
func JSON(w io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewJSONHandler(w, &slog.HandlerOptions{Level: level, ReplaceAttr: normalizeTimes}))
}

func normalizeTimes(_ []string, attr slog.Attr) slog.Attr {
	switch attr.Value.Kind() {
	case slog.KindDuration:
		return slog.Float64(attr.Key, attr.Value.Duration().Seconds())
	case slog.KindTime:
		return slog.Time(attr.Key, attr.Value.Time().UTC())
	}
	return attr
}

// Text returns a logger that writes key=value pairs.
func Text(w io.Writer, level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(w, &slog.HandlerOptions{Level: level}))
}

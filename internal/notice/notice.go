// Package notice tells the user about trouble that repeats, without flooding
// the log.
package notice

import (
	"log/slog"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/format"
)

// Interval is the least time between two lines of one kind.
const Interval = 10 * time.Second

// Log writes warnings, each kind at a limited rate. It is safe for concurrent use.
type Log struct {
	logger *slog.Logger

	mu    sync.Mutex
	kinds map[string]*kind
}

type kind struct {
	written    time.Time
	suppressed int
}

// New returns a Log that writes to logger.
func New(logger *slog.Logger) *Log { return &Log{logger: logger, kinds: map[string]*kind{}} }

// Warn writes a warning, unless one with this message was written lately.
// Messages must come from a fixed set.
func (l *Log) Warn(message string, args ...any) {
	if logger := l.admit(message); logger != nil {
		logger.Warn(message, args...)
	}
}

// admit returns the logger for a line of a kind, or nil if it is too soon.
func (l *Log) admit(name string) *slog.Logger {
	l.mu.Lock()
	defer l.mu.Unlock()
	k := l.kinds[name]
	if k != nil && time.Since(k.written) < Interval {
		k.suppressed++
		return nil
	}
	l.kinds[name] = &kind{written: time.Now()}
	if k != nil && k.suppressed > 0 {
		return l.logger.With("more_since_last", k.suppressed)
	}
	return l.logger
}

// Rejected warns of a bad or late record. Each reason has its own limit.
func (l *Log) Rejected(why format.Rejection, origin func() string) {
	logger := l.admit(string(why.Reason))
	if logger == nil {
		return
	}
	message := "bad record"
	switch why.Reason {
	case format.ResultTooLarge, format.ResultMismatch:
		message = "a result went to the dead-letter topic"
	case format.Late:
		message = "late record; a longer SESSIONIZER_WATERMARK_DELAY would wait for it, and a longer SESSIONIZER_ALLOWED_LATENESS would take it in afterwards"
	case format.LateAfterIdle:
		message = "record is late only because its partition was idle; SESSIONIZER_IDLE_TIMEOUT=0 makes sessions wait for an upstream outage, " +
			"and a longer SESSIONIZER_ALLOWED_LATENESS lets its backlog count"
	}
	logger.Warn(message, "reason", why.Reason, "origin", origin(), "detail", why.Detail)
}

// Waiting warns that a record is held back, if a try to get its schema has failed.
func (l *Log) Waiting(p *format.Pending, origin string) {
	if p.Failure == nil {
		return
	}
	l.Warn("cannot get a record's schema; its partition waits, and the registry is asked again", "schema", p.ID.String(), "origin", origin, "error", p.Failure)
}

// MissingFields warns of the fields that a query names and no record has had.
func (l *Log) MissingFields(missing []format.Missing, records int64) {
	for _, m := range missing {
		message := "the query names a field that no record has had"
		switch {
		case m == format.PrefixedKey:
			l.logger.Warn("the records' keys are read as text, but seem to have the schema registry's prefix; SESSIONIZER_KEY_FORMAT decodes them")
		case m.Nearest == "":
			l.logger.Warn(message, "field", m.Field, "records", records)
		default:
			l.logger.Warn(message, "field", m.Field, "records", records, "did_you_mean", m.Nearest)
		}
	}
}

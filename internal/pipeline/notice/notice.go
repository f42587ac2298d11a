// Package notice tells the user about trouble that repeats, without flooding
// the log.
package notice

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Interval is the least time between two lines of one kind.
const Interval = 10 * time.Second

// Log writes warnings, each kind at a limited rate. It is safe for concurrent use.
type Log struct {
	logger *slog.Logger

	mu    sync.Mutex
	kinds map[string]*kind
	said  map[[2]string]bool // the advice that is given once, and the value that called for it
}

type kind struct {
	written    time.Time
	suppressed int
}

// New returns a Log that writes to logger.
func New(logger *slog.Logger) *Log {
	return &Log{logger: logger, kinds: map[string]*kind{}, said: map[[2]string]bool{}}
}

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

// Warned writes a warning about a record. That of a lost value has a limit for each expression. Advice is
// given once, or once for each placeholder. origin is not asked about a record with format.NoOffset.
func (l *Log) Warned(w format.Warning, record *format.Record, origin func() string) {
	if record.Offset == format.NoOffset {
		origin = func() string {
			return fmt.Sprintf("the row of key %.80q at %s", groupkey.Shown(record.Key), timetext.String(record.Time))
		}
	}
	if w.Concern.IsLoss() {
		if logger := l.admit(string(w.Concern) + w.Subject); logger != nil {
			logger.Warn(w.Concern.Cause()+", so it counts as NULL", "reason", w.Concern, "expression", w.Subject, "origin", origin(), "value", w.Excerpt())
		}
		return
	}
	if !l.isNew(w) {
		return
	}
	details := []any{"reason", w.Concern, "origin", origin()}
	if !w.Value.IsNull() {
		details = append(details, "value", w.Excerpt())
	}
	l.logger.Warn(w.Subject, details...)
}

func (l *Log) isNew(advice format.Warning) bool {
	name := [2]string{advice.Subject}
	if advice.Concern == format.PlaceholderKey {
		name[1] = strings.Clone(strings.ToLower(advice.Value.String()))
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	said := l.said[name]
	l.said[name] = true
	return !said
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

// Package notice tells the user about trouble that repeats, without flooding
// the log.
package notice

import (
	"fmt"
	"log/slog"
	"strings"
	"sync"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
)

// Log writes warnings about records, each kind at a limited rate. It is safe for concurrent use.
type Log struct {
	*logging.Throttle
	logger *slog.Logger

	mu   sync.Mutex
	said map[[2]string]bool // the advice that is given once, and the value that called for it
}

// New returns a Log that writes to logger.
func New(logger *slog.Logger) *Log {
	return &Log{Throttle: logging.NewThrottle(logger), logger: logger, said: map[[2]string]bool{}}
}

// Rejected warns of a bad or late record. Each reason has its own limit.
func (l *Log) Rejected(why record.Rejection, origin func() string) {
	logger := l.Admit(string(why.Reason))
	if logger == nil {
		return
	}
	message := "bad record"
	switch why.Reason {
	case record.ResultTooLarge, record.ResultMismatch:
		message = "a result went to the dead-letter topic"
	case record.Late:
		message = "late record; a longer SESSIONIZER_WATERMARK_DELAY would wait for it, and a longer SESSIONIZER_ALLOWED_LATENESS would take it in afterwards"
	case record.LateAfterIdle:
		message = "record is late only because its partition was idle; SESSIONIZER_IDLE_TIMEOUT=0 makes sessions wait for an upstream outage, " +
			"and a longer SESSIONIZER_ALLOWED_LATENESS lets its backlog count"
	}
	logger.Warn(message, "reason", why.Reason, "origin", origin(), "detail", why.Detail)
}

// Warned writes a warning about a record. That of a lost value has a limit for each expression. Advice is
// given once, or once for each placeholder. origin is not asked about a record with format.NoOffset.
func (l *Log) Warned(w record.Warning, rec *record.Record, origin func() string) {
	if rec.Offset == record.NoOffset {
		origin = func() string {
			return fmt.Sprintf("the row of key %.80q at %s", groupkey.Shown(rec.Key), timetext.String(rec.Time))
		}
	}
	if w.Concern.IsLoss() {
		if logger := l.Admit(string(w.Concern) + w.Subject); logger != nil {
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

func (l *Log) isNew(advice record.Warning) bool {
	name := [2]string{advice.Subject}
	if advice.Concern == record.PlaceholderKey {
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
func (l *Log) MissingFields(missing []decode.Missing, records int64) {
	for _, m := range missing {
		message := "the query names a field that no record has had"
		switch {
		case m == decode.PrefixedKey:
			l.logger.Warn("the records' keys are read as text, but seem to have the schema registry's prefix; SESSIONIZER_KEY_FORMAT decodes them")
		case m.Nearest == "":
			l.logger.Warn(message, "field", m.Field, "records", records)
		default:
			l.logger.Warn(message, "field", m.Field, "records", records, "did_you_mean", m.Nearest)
		}
	}
}

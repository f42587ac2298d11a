package logging

import (
	"log/slog"
	"sync"
	"time"
)

// ThrottleInterval is the least time between two lines of one kind.
const ThrottleInterval = 10 * time.Second

// Throttle writes warnings about trouble that repeats, each kind at a limited rate.
// It is safe for concurrent use.
type Throttle struct {
	logger *slog.Logger

	mu    sync.Mutex
	kinds map[string]*lastLine
}

// lastLine says when a kind of line was last written, and how many lines of that kind have been dropped since.
type lastLine struct {
	written    time.Time
	suppressed int
}

// NewThrottle returns a Throttle that writes to logger.
func NewThrottle(logger *slog.Logger) *Throttle {
	return &Throttle{logger: logger, kinds: map[string]*lastLine{}}
}

// Warn writes a warning, unless a warning with this message was written within the ThrottleInterval.
// Messages must come from a fixed set, since each message is remembered.
func (t *Throttle) Warn(message string, args ...any) {
	if logger := t.Admit(message); logger != nil {
		logger.Warn(message, args...)
	}
}

// Admit returns the logger for a line of the given kind, or nil if it is too soon for another such line.
func (t *Throttle) Admit(kind string) *slog.Logger {
	t.mu.Lock()
	defer t.mu.Unlock()

	last := t.kinds[kind]
	if last != nil && time.Since(last.written) < ThrottleInterval {
		last.suppressed++
		return nil
	}

	t.kinds[kind] = &lastLine{written: time.Now()}
	if last != nil && last.suppressed > 0 {
		return t.logger.With("more_since_last", last.suppressed)
	}
	return t.logger
}

package status

import (
	"context"
	"log/slog"
	"slices"
)

const (
	keptWarnings = 10
	errorBytes   = 1 << 10
)

type warning struct {
	Time    Instant `json:"time"`
	Message string  `json:"message"`
	About   string  `json:"about,omitempty"`
	Error   string  `json:"error,omitempty"`

	distinct bool // from those with the same message about something else
}

// Tap returns a logger that also posts its warnings on the Board, whatever its level.
// Of their attributes only the error and the subject are shown, since the others may quote events.
func (b *Board) Tap(logger *slog.Logger) *slog.Logger {
	return slog.New(slog.NewMultiHandler(logger.Handler(), tap{b}))
}

type tap struct{ board *Board }

func (t tap) Enabled(_ context.Context, level slog.Level) bool { return level >= slog.LevelWarn }
func (t tap) WithAttrs([]slog.Attr) slog.Handler               { return t }
func (t tap) WithGroup(string) slog.Handler                    { return t }

func (t tap) Handle(_ context.Context, r slog.Record) error {
	w := warning{Time: At(r.Time), Message: r.Message}
	reject := false
	r.Attrs(func(a slog.Attr) bool {
		switch a.Key {
		case "reason":
			reject = true
		case "error":
			w.Error = clip(a.Value.String(), errorBytes)
		case "field", "acl": // each needs mending by itself
			w.About = clip(a.Value.String(), errorBytes)
			w.distinct = true
		case "topic", "partition", "broker", "schema":
			w.About = clip(a.Value.String(), errorBytes)
		}
		return !reject
	})
	if !reject { // those have a list of their own
		t.board.warn(w)
	}
	return nil
}

// warn keeps the latest of each kind, the newest first.
func (b *Board) warn(w warning) {
	b.mu.Lock()
	defer b.mu.Unlock()
	others := slices.DeleteFunc(b.warnings, func(old warning) bool { return old.Message == w.Message && (!w.distinct || old.About == w.About) })
	b.warnings = slices.Insert(others[:min(len(others), keptWarnings-1)], 0, w)
}

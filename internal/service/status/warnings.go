package status

import (
	"context"
	"log/slog"
	"slices"
)

const (
	maxWarnings       = 10
	maxAttributeBytes = 1 << 10
)

type warning struct {
	Time    Instant `json:"time"`
	Message string  `json:"message"`
	About   string  `json:"about,omitempty"`
	Error   string  `json:"error,omitempty"`

	// perSubject keeps the warning from replacing a warning with the same message about something else.
	perSubject bool
}

func (w warning) replaces(older warning) bool {
	if w.perSubject && w.About != older.About {
		return false
	}
	return w.Message == older.Message
}

// CaptureWarnings returns a logger that also puts its warnings on the Page, whatever its level.
// Of a warning's attributes only the error and the subject are shown, because the
// other attributes may quote events.
func (b *Page) CaptureWarnings(logger *slog.Logger) *slog.Logger {
	return slog.New(slog.NewMultiHandler(logger.Handler(), warningHandler{page: b}))
}

// warningHandler is a slog.Handler that puts warnings on a Page.
type warningHandler struct{ page *Page }

func (warningHandler) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn
}

func (h warningHandler) WithAttrs([]slog.Attr) slog.Handler { return h }

func (h warningHandler) WithGroup(string) slog.Handler { return h }

func (h warningHandler) Handle(_ context.Context, r slog.Record) error {
	w := warning{Time: At(r.Time), Message: r.Message}
	for attribute := range r.Attrs {
		switch attribute.Key {
		case "reason":
			return nil // rejected records have a list of their own
		case "error":
			w.Error = truncate(attribute.Value.String(), maxAttributeBytes)
		case "field", "acl": // each field and each ACL needs a fix of its own
			w.About = truncate(attribute.Value.String(), maxAttributeBytes)
			w.perSubject = true
		case "topic", "partition", "broker", "schema":
			w.About = truncate(attribute.Value.String(), maxAttributeBytes)
		}
	}
	h.page.addWarning(w)
	return nil
}

// addWarning keeps the latest warning of each kind, the newest first.
func (b *Page) addWarning(w warning) {
	b.mu.Lock()
	defer b.mu.Unlock()

	others := slices.DeleteFunc(b.warnings, w.replaces)
	others = others[:min(len(others), maxWarnings-1)]
	b.warnings = slices.Insert(others, 0, w)
}

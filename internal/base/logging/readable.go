package logging

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
)

// Readable returns a logger for a terminal: the time of day, the level, the message and then the pairs.
func Readable(w io.Writer, level slog.Level, coloured bool) *slog.Logger {
	s := &screen{out: w, coloured: coloured}
	return slog.New(readable{s, slog.NewTextHandler(&s.pairs, &slog.HandlerOptions{Level: level, ReplaceAttr: func(groups []string, a slog.Attr) slog.Attr {
		if len(groups) == 0 && (a.Key == slog.TimeKey || a.Key == slog.LevelKey || a.Key == slog.MessageKey) {
			return slog.Attr{}
		}
		return a
	}})})
}

// screen is shared by a logger and those derived from it.
type screen struct {
	mu       sync.Mutex
	out      io.Writer
	coloured bool
	pairs    bytes.Buffer // of the record in hand
}

// readable has a text handler write the pairs, since that quotes what a terminal might act on.
type readable struct {
	*screen
	slog.Handler
}

func (h readable) WithAttrs(attrs []slog.Attr) slog.Handler {
	return readable{h.screen, h.Handler.WithAttrs(attrs)}
}

func (h readable) WithGroup(name string) slog.Handler {
	return readable{h.screen, h.Handler.WithGroup(name)}
}

const faint = "2"

var colours = map[slog.Level]string{slog.LevelDebug: faint, slog.LevelInfo: "32", slog.LevelWarn: "33", slog.LevelError: "31"}

func (h readable) Handle(ctx context.Context, r slog.Record) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pairs.Reset()
	if err := h.Handler.Handle(ctx, r); err != nil {
		return err
	}
	line := fmt.Sprintf("%s %s %s", h.paint(faint, r.Time.Format(time.TimeOnly)), h.paint(colours[r.Level], fmt.Sprintf("%-5s", r.Level)), terminal.Printable(r.Message))
	if pairs := bytes.TrimSpace(h.pairs.Bytes()); len(pairs) > 0 {
		line += "  " + h.paint(faint, terminal.Printable(string(pairs)))
	}
	_, err := fmt.Fprintln(h.out, line)
	return err
}

func (s *screen) paint(colour, text string) string {
	if !s.coloured {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

package notice

import (
	"context"
	"log/slog"
	"strings"
	"sync"
)

// Hold returns a Log for work that may be thrown away. Its lines wait in memory, of which its limits let them take
// little, until release writes them where l writes.
func (l *Log) Hold() (held *Log, release func()) {
	lines := &heldLines{}
	return New(slog.New(holdingHandler{Handler: l.logger.Handler(), lines: lines})), lines.release
}

// heldLines are in the order in which they were logged.
type heldLines struct {
	mu     sync.Mutex
	writes []func()
}

func (h *heldLines) release() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, write := range h.writes {
		write()
	}
	h.writes = nil
}

// holdingHandler puts off the calls of a handler.
type holdingHandler struct {
	slog.Handler
	lines *heldLines
}

// Handle copies the line's text, which may be borrowed from a batch.
func (h holdingHandler) Handle(ctx context.Context, line slog.Record) error {
	kept := slog.NewRecord(line.Time, line.Level, strings.Clone(line.Message), line.PC)
	for attr := range line.Attrs {
		if attr.Value.Kind() == slog.KindString {
			attr.Value = slog.StringValue(strings.Clone(attr.Value.String()))
		}
		kept.AddAttrs(attr)
	}

	h.lines.mu.Lock()
	defer h.lines.mu.Unlock()
	h.lines.writes = append(h.lines.writes, func() { _ = h.Handler.Handle(ctx, kept) }) // slog.Logger ignores it too
	return nil
}

func (h holdingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return holdingHandler{Handler: h.Handler.WithAttrs(attrs), lines: h.lines}
}

func (h holdingHandler) WithGroup(name string) slog.Handler {
	return holdingHandler{Handler: h.Handler.WithGroup(name), lines: h.lines}
}

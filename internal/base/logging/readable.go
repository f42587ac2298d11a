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

// Readable returns a logger for a terminal. A line has the time of day, the level, the message and then the
// key=value pairs.
func Readable(w io.Writer, level slog.Level, coloured bool) *slog.Logger {
	out := &output{writer: w, coloured: coloured}
	pairs := slog.NewTextHandler(&out.pairs, &slog.HandlerOptions{Level: level, ReplaceAttr: dropBuiltIns})
	return slog.New(readableHandler{Handler: pairs, out: out})
}

// dropBuiltIns leaves out the time, the level and the message, which readableHandler writes itself.
func dropBuiltIns(groups []string, attr slog.Attr) slog.Attr {
	isBuiltIn := attr.Key == slog.TimeKey || attr.Key == slog.LevelKey || attr.Key == slog.MessageKey
	if isBuiltIn && len(groups) == 0 {
		return slog.Attr{}
	}
	return attr
}

// output is shared by a logger and the loggers that are derived from it.
type output struct {
	coloured bool

	mu     sync.Mutex
	writer io.Writer
	pairs  bytes.Buffer // the key=value pairs of the line that is being written
}

// readableHandler has a text handler write the pairs into out.pairs, since that handler quotes any value that a
// terminal might act on.
type readableHandler struct {
	slog.Handler
	out *output
}

func (h readableHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return readableHandler{Handler: h.Handler.WithAttrs(attrs), out: h.out}
}

func (h readableHandler) WithGroup(name string) slog.Handler {
	return readableHandler{Handler: h.Handler.WithGroup(name), out: h.out}
}

// The parameters of the ANSI escape sequences for colours.
const (
	faint  = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
)

var levelColours = map[slog.Level]string{
	slog.LevelDebug: faint,
	slog.LevelInfo:  green,
	slog.LevelWarn:  yellow,
	slog.LevelError: red,
}

func (h readableHandler) Handle(ctx context.Context, record slog.Record) error {
	out := h.out
	out.mu.Lock()
	defer out.mu.Unlock()

	out.pairs.Reset()
	if err := h.Handler.Handle(ctx, record); err != nil {
		return err
	}

	clock := out.paint(faint, record.Time.Format(time.TimeOnly))
	level := out.paint(levelColours[record.Level], fmt.Sprintf("%-5s", record.Level))
	line := clock + " " + level + " " + terminal.Printable(record.Message)
	if pairs := bytes.TrimSpace(out.pairs.Bytes()); len(pairs) > 0 {
		line += "  " + out.paint(faint, terminal.Printable(string(pairs)))
	}
	_, err := fmt.Fprintln(out.writer, line)
	return err
}

func (o *output) paint(colour, text string) string {
	if !o.coloured {
		return text
	}
	return "\x1b[" + colour + "m" + text + "\x1b[0m"
}

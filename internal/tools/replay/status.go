package replay

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

const (
	redrawInterval = 100 * time.Millisecond
	eraseToLineEnd = "\x1b[K"
)

// StatusLine shows a replay's progress on the last line of a terminal. It is not safe for concurrent use.
type StatusLine struct {
	terminal   io.Writer // nil if there is none, and then nothing is shown
	inputBytes int64
	began      time.Time
	lastDrawn  time.Time
	visible    bool
}

// NewStatusLine returns a StatusLine for an input of the given size in bytes, which is 0 if it is unknown.
func NewStatusLine(w io.Writer, inputBytes int64) *StatusLine {
	now := time.Now()
	l := &StatusLine{inputBytes: inputBytes, began: now, lastDrawn: now}
	if isTerminal(w) {
		l.terminal = w
	}
	return l
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Show draws the line, unless it has just done so.
func (l *StatusLine) Show(s Summary) {
	if l.terminal == nil || time.Since(l.lastDrawn) < redrawInterval {
		return
	}

	var percent string
	if l.inputBytes > 0 && s.Bytes <= l.inputBytes {
		percent = fmt.Sprintf("%3d%%  ", 100*s.Bytes/l.inputBytes)
	}
	records := s.Counts.Total()
	rate := float64(records) / time.Since(l.began).Seconds()
	fmt.Fprintf(l.terminal, "\r%s%d records, %.0f a second, %d results"+eraseToLineEnd,
		percent, records, rate, s.Results)

	l.lastDrawn = time.Now()
	l.visible = true
}

// Clear removes the line.
func (l *StatusLine) Clear() {
	if l.visible {
		fmt.Fprint(l.terminal, "\r"+eraseToLineEnd)
		l.visible = false
	}
}

// Above returns a writer to w that clears the line first, if w is a terminal too.
func (l *StatusLine) Above(w io.Writer) io.Writer {
	if !isTerminal(w) {
		return w
	}
	return clearingWriter{line: l, out: w}
}

type clearingWriter struct {
	line *StatusLine
	out  io.Writer
}

func (c clearingWriter) Write(p []byte) (int, error) {
	c.line.Clear()
	return c.out.Write(p)
}

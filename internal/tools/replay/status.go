package replay

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/sessionizer/sessionizer/internal/engine"
)

func (s Summary) String() string {
	var outcomes []string
	for outcome, n := range s.Counts {
		outcomes = append(outcomes, fmt.Sprintf("%d %s", n, engine.Outcome(outcome)))
	}
	return fmt.Sprintf("%d records (%s) gave %d results", s.Counts.Total(), strings.Join(outcomes, ", "), s.Results)
}

const statusInterval = 100 * time.Millisecond

// StatusLine shows progress on the last line of a terminal.
type StatusLine struct {
	terminal io.Writer // nil if there is none, and then nothing is shown
	size     int64
	began    time.Time
	drawn    time.Time
	visible  bool
}

// NewStatusLine returns a StatusLine for an input of so many bytes, or 0 if unknown.
func NewStatusLine(w io.Writer, size int64) *StatusLine {
	l := &StatusLine{size: size, began: time.Now(), drawn: time.Now()}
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
	if l.terminal == nil || time.Since(l.drawn) < statusInterval {
		return
	}
	var share string
	if s.Bytes <= l.size && l.size > 0 {
		share = fmt.Sprintf("%3d%%  ", 100*s.Bytes/l.size)
	}
	records := s.Counts.Total()
	fmt.Fprintf(l.terminal, "\r%s%d records, %.0f a second, %d results\x1b[K", share, records, float64(records)/time.Since(l.began).Seconds(), s.Results)
	l.drawn = time.Now()
	l.visible = true
}

// Clear removes the line.
func (l *StatusLine) Clear() {
	if l.visible {
		fmt.Fprint(l.terminal, "\r\x1b[K")
		l.visible = false
	}
}

// Above returns a writer to w that does not run into the line.
func (l *StatusLine) Above(w io.Writer) io.Writer {
	if !isTerminal(w) {
		return w
	}
	return clearing{l, w}
}

type clearing struct {
	line *StatusLine
	io.Writer
}

func (c clearing) Write(p []byte) (int, error) {
	c.line.Clear()
	return c.Writer.Write(p)
}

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
	lastDrawn  time.Time
	visible    bool

	phase         Phase     // at the last call
	began         time.Time // of that phase
	countedBefore int64     // the events that had their outcomes before that phase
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
	if l.terminal == nil {
		return
	}
	if s.Phase != l.phase {
		l.phase = s.Phase
		l.began = time.Now()
		l.countedBefore = s.Counts.Total()
	}
	// No further call comes while the runs are merged, which may take long.
	if time.Since(l.lastDrawn) < redrawInterval && s.Phase != Merging {
		return
	}

	fmt.Fprint(l.terminal, "\r"+l.describe(s, time.Since(l.began))+eraseToLineEnd)
	l.lastDrawn = time.Now()
	l.visible = true
}

// describe returns the line's text. A replay that sorts counts up to 100% in each of its two passes.
func (l *StatusLine) describe(s Summary, elapsed time.Duration) string {
	rate := func(records int64) float64 { return float64(records) / max(elapsed, time.Millisecond).Seconds() }
	read := percent(s.Bytes, l.inputBytes)

	switch s.Phase {
	case Trying:
		return fmt.Sprintf("%s%d records in order so far, %.0f a second", read, s.Records(), rate(s.Records()))
	case Writing:
		return fmt.Sprintf("writing %d results", s.Results)
	case Reading:
		return fmt.Sprintf("%sreading, to sort by time (1 of 2): %d records, %.0f a second",
			read, s.Records(), rate(s.Records()))
	case Merging:
		return fmt.Sprintf("sorting %d records by time", s.Records())
	case Applying:
		done := s.Counts.Total() - l.countedBefore
		return fmt.Sprintf("%sapplying in order of time (2 of 2): %.0f a second, %d results",
			percent(done, done+s.Waiting), rate(done), s.Results)
	default:
		return fmt.Sprintf("%s%d records, %.0f a second, %d results", read, s.Records(), rate(s.Records()), s.Results)
	}
}

// percent starts a line with a share, or is empty if the whole is not known.
func percent(part, whole int64) string {
	if whole == 0 || part > whole {
		return ""
	}
	return fmt.Sprintf("%3d%%  ", 100*part/whole)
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

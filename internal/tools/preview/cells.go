package preview

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
)

// heading identifies a column. Its name is printable.
type heading struct {
	name  string
	stamp bool // the engine adds it, so it is not an event's member of the same name
}

// cell is one value of a result. Its text is printable.
type cell struct {
	heading
	text   string
	number bool
}

// cellsOf takes a result apart, and shortens what the engine has added to it.
func cellsOf(r *engine.Result, job *engine.Job) (cells []cell) {
	out := &job.Plan.Output
	stamp := func(name, text string) {
		cells = append(cells, cell{heading: heading{name: name, stamp: true}, text: text})
	}
	for quoted, text := range format.Parts(string(r.Object)) {
		switch name := format.ValueOf(quoted).Text; {
		case name == "window" && out.HasWindow:
			stamp("window (UTC)", windowText(text))
		case name == "_id" && out.HasID:
			if job.Revises() || !out.HasWindow { // then it tells which earlier row this one supersedes
				stamp(name, shortID(r.ID))
			}
		case name == "_timestamp":
			if !out.HasWindow {
				stamp(name, timeOf(format.ValueOf(text)).Format("2006-01-02 15:04:05.000"))
			}
		case name == "_pane" && r.Timing != "":
			stamp(name, paneText(r))
		default:
			number := text[0] == '-' || text[0] >= '0' && text[0] <= '9'
			if text[0] == '"' {
				text = format.ValueOf(text).Text
			}
			cells = append(cells, cell{
				heading: heading{name: terminal.Printable(name)},
				text:    terminal.Clip(terminal.Printable(text), maxCellWidth),
				number:  number,
			})
		}
	}
	return cells
}

func timeOf(v value.Value) time.Time {
	micros, _ := timetext.ParseTimestamp(v.Text) // the engine has written it
	return time.UnixMicro(micros).UTC()
}

// windowText gives a window's start and length, to the second unless it is shorter than two seconds.
func windowText(window string) string {
	start := timeOf(format.Enter(value.JSON(window), format.Step{Name: "start"}))
	end := timeOf(format.Enter(value.JSON(window), format.Step{Name: "end"}))
	length := end.Sub(start)
	if length < 2*time.Second {
		return start.Format("2006-01-02 15:04:05.999999 +") + timetext.FormatDuration(length)
	}
	return start.Format("2006-01-02 15:04:05 +") + timetext.FormatDuration(length.Round(time.Second))
}

func paneText(r *engine.Result) string {
	var ids []string
	for _, id := range r.Replaces {
		ids = append(ids, shortID(id))
	}
	switch {
	case r.Retraction:
		return "removes " + strings.Join(ids, " ")
	case len(ids) > 0:
		return fmt.Sprintf("%s %d for %s", r.Timing, r.Index, strings.Join(ids, " "))
	}
	return fmt.Sprintf("%s %d", r.Timing, r.Index)
}

func shortID(id format.ID) string { return hex.EncodeToString(id[:3]) }

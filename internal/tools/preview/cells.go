package preview

import (
	"encoding/hex"
	"fmt"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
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

// cellsOf returns the cells of one result, and shortens what the engine has added to it.
func cellsOf(results *format.Results, i int, job *engine.Job) (cells []cell) {
	stamp := results.Stamp(i)
	pane := results.Pane(i)
	addStamp := func(name, text string) {
		cells = append(cells, cell{heading: heading{name: name, stamp: true}, text: text})
	}
	object := results.Object(i)
	for member := range object.Parts() {
		switch name := format.Unquote(member.Label); {
		case name == "window" && stamp.HasWindow:
			addStamp("window (UTC)", windowText(timeOf(stamp.Start), timeOf(stamp.End)))
		case name == "_id" && stamp.HasID:
			if job.Revises() || !stamp.HasWindow { // then it tells which earlier row this one supersedes
				addStamp(name, shortID(stamp.ID))
			}
		case name == "_timestamp":
			if !stamp.HasWindow {
				addStamp(name, timeOf(stamp.Time).Format("2006-01-02 15:04:05.000"))
			}
		case name == "_pane" && pane.Timing != "":
			addStamp(name, paneText(pane))
		default:
			cells = append(cells, valueCell(name, &member))
		}
	}
	return cells
}

// valueCell shows a value as JSON does, but a string with no quotes.
func valueCell(name string, member *format.Datum) cell {
	text := member.JSON()
	number := text[0] == '-' || text[0] >= '0' && text[0] <= '9'
	if text[0] == '"' {
		text = format.Unquote(text)
	}
	return cell{
		heading: heading{name: terminal.Printable(name)},
		text:    terminal.Clip(terminal.Printable(text), maxCellWidth),
		number:  number,
	}
}

func timeOf(micros int64) time.Time { return time.UnixMicro(micros).UTC() }

// windowText gives a window's start and length, to the second unless it is shorter than two seconds.
func windowText(start, end time.Time) string {
	length := end.Sub(start)
	if length < 2*time.Second {
		return start.Format("2006-01-02 15:04:05.999999 +") + timetext.FormatDuration(length)
	}
	return start.Format("2006-01-02 15:04:05 +") + timetext.FormatDuration(length.Round(time.Second))
}

func paneText(pane format.Pane) string {
	var ids []string
	for _, id := range pane.Replaces {
		ids = append(ids, shortID(id))
	}
	switch {
	case pane.Retraction:
		return "removes " + strings.Join(ids, " ")
	case len(ids) > 0:
		return fmt.Sprintf("%s %d for %s", pane.Timing, pane.Index, strings.Join(ids, " "))
	}
	return fmt.Sprintf("%s %d", pane.Timing, pane.Index)
}

func shortID(id format.ID) string { return hex.EncodeToString(id[:3]) }

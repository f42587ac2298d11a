package plan

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// This file describes plans to people, in the words of their queries. None of its text is stored or compared, so any of
// it can be reworded.

// String explains the plan to a person.
func (p *Plan) String() string {
	identity := p.Identity()
	text := &explanation{vocabulary: newVocabulary(p)}

	text.heading("Input")
	text.item("fields", describeFields(p.Fields))
	for _, unnest := range p.Unnests {
		text.item("unnest", UnnestIdentity{Array: text.words(unnest.Array), KeepsEmpty: unnest.KeepsEmpty}.String())
	}
	text.item("event time", text.words(p.Time))
	for _, t := range p.Tables {
		text.table(t)
	}

	for i := range p.Stages {
		stage := &p.Stages[i]
		if stage.Exchange {
			text.heading("Exchange")
			text.item("by key", text.terms(stage.Keys...))
		}
		text.heading(fmt.Sprint("Stage ", identity.Stages[i].ID))
		if i == 0 && p.Filter != nil {
			text.item("where", text.words(p.Filter))
		}
		text.stage(stage, identity.Stages[i])
	}

	p.explainErasure(text)
	text.heading("Output columns")
	text.output(&p.Output)
	return text.String()
}

// KeyText describes the stage's keys.
func (s *Stage) KeyText() string { return describeList(spellAll(s.Keys)) }

// describeFields lists fields, without the tests of whether they are present.
func describeFields(fields []format.Field) string {
	return describeAll(slices.DeleteFunc(slices.Clone(fields), func(f format.Field) bool { return f.Presence }))
}

// explanation builds the text of Plan.String: headings, each with labelled items.
type explanation struct {
	strings.Builder
	*vocabulary
}

func (e *explanation) heading(title string) { fmt.Fprintln(e, terminal.Printable(title)) }

func (e *explanation) item(label, content string) { e.WriteString(ExplanationItem(label, content)) }

// ExplanationItem lays out a labelled item as Plan.String does. Content that is too long goes on over several lines.
func ExplanationItem(label, content string) string {
	const lineWidth = 120
	const indent = "             "

	var text strings.Builder
	line := fmt.Sprintf("  %-11s", terminal.Printable(label))
	for i, word := range strings.Split(terminal.Printable(content), " ") {
		if i > 0 && utf8.RuneCountInString(line)+1+utf8.RuneCountInString(word) > lineWidth {
			text.WriteString(line + "\n")
			line = indent + "  "
		}
		line += " " + word
	}
	return text.String() + line + "\n"
}

func (e *explanation) table(t *Table) {
	e.heading("Table " + t.String())
	if t.IsFile {
		e.item("rows", "those of the file, which is read again when it changes")
	} else {
		e.item("rows", "those of the topic, each as of the time of the row that looks it up")
	}
	e.item("key", e.terms(t.Keys...))

	var columns []format.Field
	for _, column := range t.Columns {
		columns = append(columns, t.Fields[column.Input])
	}
	e.item("columns", describeFields(columns))
}

func (e *explanation) stage(stage *Stage, identity StageIdentity) {
	if identity.Kind != Passing {
		e.item("key", e.terms(stage.Keys...))
	}
	if len(stage.EventID) > 0 {
		e.item("dedup by", e.terms(stage.EventID...))
	}

	filter := "having"
	switch identity.Kind {
	case Stitching:
		e.stitching(stage, identity)
	case Aggregating:
		e.window(identity.Window)
		e.callsOf(identity.ID, "aggregate")
	default:
		filter = "qualify"
		e.window(identity.Window)
		e.callsOf(identity.ID, "function")
	}
	if identity.Retention != RetainNothing {
		e.item("holds", identity.describeRetention())
	}
	if stage.Having != nil {
		e.item(filter, e.words(stage.Having))
	}
}

func (e *explanation) callsOf(stage StageID, label string) {
	for _, call := range e.calls[int(stage)] {
		e.item(label, e.terms(call))
	}
}

func (e *explanation) window(w WindowIdentity) {
	if w.Kind == InheritedWindow {
		e.item("window", "the one that each row is in already")
		return
	}
	w.ComputedGap = e.spelledWords(w.ComputedGap)
	w.EndWhen = e.spelledWords(w.EndWhen)
	w.StartWhen = e.spelledWords(w.StartWhen)
	for i, watched := range w.SplitOn {
		w.SplitOn[i] = e.spelledWords(watched)
	}
	e.item("window", w.String())
}

func (e *explanation) stitching(stage *Stage, identity StageIdentity) {
	identity.Stitch.ResetWhen = e.words(stage.Values[ResetValue])
	e.item("stitch", identity.Stitch.String())
	if keeps := e.words(stage.Values[KeepValue]); keeps != "true" {
		e.item("passes on", keeps+"; any other event still links")
	}
	e.item("carries", e.terms(stage.Values[FirstCarriedValue:]...))
	e.item("holds", fmt.Sprintf("an anonymous event for up to %s, and a device's last user for %s",
		timetext.FormatDuration(stage.Stitch.Lookback), timetext.FormatDuration(stage.Stitch.Remember)))
}

func (e *explanation) output(output *Output) {
	for i, name := range output.Names {
		switch written := output.Texts[i]; {
		case name == "":
			e.item("*", e.words(output.Columns[i]))
		case written == "" || written == "*" || strings.HasPrefix(name, written):
			e.item(name, e.words(output.Columns[i]))
		default:
			e.item(name, parse.OneLine(written))
		}
	}
	if output.MayCap {
		e.item(format.CappedName, "the columns that have hit a cap, if any")
	}

	switch {
	case output.HasWindow:
		e.item("window", "the window's start and end")
		e.item("_id", "a hash of the key and the window's start")
		e.item("_timestamp", "the window's end, less a microsecond")
	case output.HasID:
		e.item("_id", "a hash of the key")
		e.item("_timestamp", "the time of the key's newest row")
	default:
		e.item("_timestamp", "the event's time")
	}
}

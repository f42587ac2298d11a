package plan

import (
	"fmt"
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
)

// Fingerprint describes, a line each, the parts of the plan that give state its
// meaning. State fits every plan that has the same fingerprint.
func (p *Plan) Fingerprint() (lines []string) {
	for _, u := range p.Unnests {
		lines = append(lines, "unnest "+u.String())
	}
	for i, s := range p.Stages {
		add := func(line string) { lines = append(lines, stagePrefix(i)+line) }
		add("key " + s.KeyText())
		add("window " + s.WindowText())
		for _, a := range s.Aggregates {
			add("aggregate " + a.String())
		}
		for _, function := range s.functionTexts() {
			add("function " + function)
		}
		if s.Kind == Analyzing || s.Kind == Passing && len(s.Keys) > 0 {
			add("rows of " + joined(s.Values))
		}
		if holds := s.holdsText(); holds != "" {
			add("holding " + holds)
		}
		if s.Once && i+1 == len(p.Stages) {
			add("emitting once")
		}
		if s.IsRunning() {
			add("running aggregates")
		}
	}
	return lines
}

// KeyText spells the keys.
func (s *Stage) KeyText() string { return joined(s.Keys) }

// EventIDText spells the event's id.
func (s *Stage) EventIDText() string { return joined(s.EventID) }

// WindowText spells the window.
func (s *Stage) WindowText() string {
	switch {
	case s.Session.IsSet():
		return s.Session.String()
	case s.Fixed.IsSet():
		return s.Fixed.String()
	}
	return "(none)"
}

func (s *Stage) functionTexts() (texts []string) {
	for _, order := range s.Over.Orders {
		for _, c := range order.Calls {
			texts = append(texts, c.String()+" "+order.String())
		}
	}
	return texts
}

// holdsText says which rows window functions keep.
func (s *Stage) holdsText() string {
	switch {
	case s.Kind != Analyzing:
		return ""
	case s.Over.Top.Limit > 0:
		return "the candidates for the " + s.Over.Top.String()
	case s.Over.Whole:
		return "every row until its window closes"
	}
	return "the rows that frames reach"
}

// String explains the plan to a person.
func (p *Plan) String() string {
	var text strings.Builder
	line := func(label, content string) { fmt.Fprintf(&text, "  %-11s %s\n", label, content) }
	text.WriteString("Input\n")
	line("fields", joined(p.Fields))
	for _, u := range p.Unnests {
		line("unnest", u.String())
	}
	line("event time", p.Time.String())
	for i, s := range p.Stages {
		if s.Exchange {
			fmt.Fprintf(&text, "Exchange\n")
			line("by key", s.KeyText())
		}
		fmt.Fprintf(&text, "Stage %d\n", i+1)
		if i == 0 && p.Filter != nil {
			line("where", p.Filter.String())
		}
		s.explain(line)
	}
	text.WriteString("Output columns\n")
	for i, name := range p.Output.Names {
		if name == "" {
			line("*", "each field of the event")
		} else {
			line(name, p.Output.Columns[i].String())
		}
	}
	if p.Output.MayCap {
		line(format.CappedName, "the columns that have hit a cap, if any")
	}
	switch {
	case p.Output.HasWindow:
		line("window", "the window's start and end")
		line("_id", "a hash of the key and the window's start")
		line("_timestamp", "the window's end, less a microsecond")
	case p.Output.HasID:
		line("_id", "a hash of the key")
		line("_timestamp", "the time of the key's newest row")
	default:
		line("_timestamp", "the event's time")
	}
	return text.String()
}

func (s *Stage) explain(line func(label, content string)) {
	if s.Kind != Passing {
		line("key", s.KeyText())
	}
	if len(s.EventID) > 0 {
		line("dedup by", s.EventIDText())
	}
	line("window", s.WindowText())
	if s.Kind == Aggregating {
		line("aggregates", joined(s.Aggregates))
	}
	for _, function := range s.functionTexts() {
		line("function", function)
	}
	if holds := s.holdsText(); holds != "" {
		line("holds", holds)
	}
	if s.Having != nil && s.Kind == Aggregating {
		line("having", s.Having.String())
	} else if s.Having != nil {
		line("qualify", s.Having.String())
	}
}

func joined[T fmt.Stringer](parts []T) string {
	if len(parts) == 0 {
		return "(none)"
	}
	texts := make([]string, len(parts))
	for i, part := range parts {
		texts[i] = part.String()
	}
	return strings.Join(texts, ", ")
}

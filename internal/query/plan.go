// Package query turns SQL text into a plan, or into an error that points at the
// mistake. docs/queries.md describes the language.
package query

import (
	"fmt"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/aggregate"
	"github.com/sessionizer/sessionizer/internal/expr"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/session"
)

// Source is what the user asks for: a query, or else the shorthand.
type Source struct {
	Query Text
	Key   Text // empty for the Kafka record's key
	Gap   time.Duration
	Time  Text // empty for the Kafka record's timestamp
	// DedupBy is the event's id; empty if duplicates are kept.
	DedupBy Text
}

// Plan is a query that is ready to run. It is immutable.
type Plan struct {
	// Fields are what is decoded from each record.
	Fields []format.Field
	// Time is an event's time, before TIME_FORMAT is applied. Like the first
	// stage's expressions over events, it reads the inputs EventTime and
	// FirstField onwards.
	Time *expr.Expr
	// Stages run one after another, each on the rows of the one before.
	Stages   []Stage
	Warnings []string
}

// The inputs of an expression over events.
const (
	EventTime = iota
	FirstField
)

// Stage groups rows by key and window.
type Stage struct {
	// Over events:
	Filter  *expr.Expr // or nil
	Keys    []*expr.Expr
	Values  []*expr.Expr
	EventID []*expr.Expr // its parts, if duplicates are skipped

	// Over Values:
	Window     session.Window
	Aggregates []aggregate.Spec // sorted, so that state does not depend on the order of SELECT

	// Over the columns of session.Output:
	Having  *expr.Expr // or nil
	Columns []*expr.Expr
	Names   []string // of the Columns
}

// KeyText spells the keys.
func (s Stage) KeyText() string { return joined(s.Keys) }

// EventIDText spells the event's id.
func (s Stage) EventIDText() string { return joined(s.EventID) }

// Compile plans a query. A mistake in it is an *Error.
func Compile(source Source) (plan *Plan, err error) {
	defer catch(&err)
	var s *statement
	if source.Query.SQL != "" {
		s = newParser(&source.Query).statement()
	} else {
		s = shorthand(&source.Key, source.Gap)
	}
	var eventTime *node
	if source.Time.SQL != "" {
		eventTime = parseTime(&source.Time)
	}
	return newBinder(s).plan(eventTime, parseEventID(&source.DedupBy)), nil
}

// KeyedByRecordKey reports whether the only key is the Kafka record's.
func (p *Plan) KeyedByRecordKey() bool {
	keys := p.Stages[0].Keys
	return len(keys) == 1 && keys[0].String() == format.Field{Source: format.FromKey}.String()
}

// TimedByRecord reports whether the event time is the Kafka record's timestamp.
func (p *Plan) TimedByRecord() bool {
	return p.Time.String() == format.Field{Source: format.FromKafkaTime}.String()
}

// Fingerprint describes, a line each, the parts of the plan that give state its
// meaning. State fits every plan that has the same fingerprint.
func (p *Plan) Fingerprint() []string {
	var lines []string
	for _, s := range p.Stages {
		lines = append(lines, "key "+s.KeyText(), "window "+s.Window.String())
		for _, a := range s.Aggregates {
			lines = append(lines, "aggregate "+a.String())
		}
	}
	return lines
}

// String explains the plan to a person.
func (p *Plan) String() string {
	var text strings.Builder
	line := func(label, content string) { fmt.Fprintf(&text, "  %-11s %s\n", label, content) }
	text.WriteString("Input\n")
	line("fields", joined(p.Fields))
	line("event time", p.Time.String())
	for i, s := range p.Stages {
		fmt.Fprintf(&text, "Stage %d\n", i+1)
		if s.Filter != nil {
			line("where", s.Filter.String())
		}
		line("key", s.KeyText())
		if len(s.EventID) > 0 {
			line("dedup by", s.EventIDText())
		}
		line("window", s.Window.String())
		line("aggregates", joined(s.Aggregates))
		if s.Having != nil {
			line("having", s.Having.String())
		}
	}
	text.WriteString("Output columns\n")
	last := p.Stages[len(p.Stages)-1]
	for i, name := range last.Names {
		line(name, last.Columns[i].String())
	}
	line("window", "the session's start and end")
	line("_id", "a hash of the key and the window's start")
	line("_timestamp", "the window's end, less a microsecond")
	return text.String()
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

// Package plan turns SQL text into a plan, or into an error that points at the
// mistake. docs/sql.md describes the language.
package plan

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Source is what the user asks for: a query, or else the shorthand.
type Source struct {
	Query parse.Text
	Key   parse.Text // empty for the Kafka record's key
	Gap   time.Duration
	Time  parse.Text // empty for the Kafka record's timestamp
	// Times is TIME_FORMAT, in TIME_ZONE.
	Times timetext.Format
	// DedupBy is the event's id; empty if duplicates are kept.
	DedupBy parse.Text

	Input format.Input
	// EncodesKey means that the output has a format of its own for keys, so that a record's is not passed on as it is.
	EncodesKey bool
	Functions  []*expr.External // none may be IsBuiltIn
}

// Plan is a query that is ready to run. It is immutable.
type Plan struct {
	// Fields are what is decoded from each record.
	Fields []format.Field
	// Unnests split each record in turn. What follows reads the events that they give.
	Unnests []Unnest
	Inputs  int // the columns of an event: its time, the Fields, and the Results of the Unnests
	// Time is an event's time, before TIME_FORMAT is applied. Like Filter and the
	// first stage's expressions over rows, it reads the inputs EventTime and
	// FirstField onwards.
	Time   *expr.Expr
	Filter *expr.Expr // or nil
	// FilterReadsTime means that the Filter reads the input EventTime.
	FilterReadsTime bool
	// Stages run one after another, each on the results of the one before.
	Stages   []Stage
	Output   Output
	Warnings []string
}

// Unnest makes an event of each element of an array.
type Unnest struct {
	Array      *expr.Expr
	Name       string // the Array of the element's fields
	KeepsEmpty bool   // whether no elements give one that is NULL
	Carried    []int  // the inputs that are set before it, and read after it
	// Computed is what is needed after it, and is the same for all elements. Results has the input of each.
	Computed, Results []*expr.Expr
}

func (u Unnest) String() string {
	if u.KeepsEmpty {
		return u.Array.String() + ", or NULL if it is empty"
	}
	return u.Array.String()
}

// The inputs of an expression over events.
const (
	EventTime = iota
	FirstField
)

// Kind is what a stage does with its rows.
type Kind uint8

// The kinds.
const (
	Aggregating Kind = iota // by key, and perhaps by window
	Analyzing               // adds window functions to each row
	Passing                 // the only stage of a query that only filters and projects
)

// Stage is one operator, with what goes in and what comes out.
type Stage struct {
	Kind Kind
	// Exchange means that rows with one key may be in several tasks of the stage before.
	Exchange bool
	// Once means that a window emits only when it expires, since a later stage or SELECT reads it.
	Once bool

	// Reach is how far apart in time a key's rows are expected to be, and still to count together.
	Reach time.Duration

	// Over rows, which are events or the results of the stage before:
	Time    *expr.Expr
	Keys    []*expr.Expr
	Values  []*expr.Expr
	EventID []*expr.Expr // its parts, if duplicates are skipped

	// Over Values. At most one of the windows is set.
	Session    windowspec.Session
	Fixed      windowspec.Fixed
	Aggregates []aggregate.Spec // sorted, so that state does not depend on the order of SELECT
	Over       windowspec.Over

	// Having is over the columns of operator.Output, or nil.
	Having *expr.Expr
}

// HasWindow reports whether a window bounds the stage's state.
func (s *Stage) HasWindow() bool { return s.Session.IsSet() || s.Fixed.IsSet() }

// IsRunning reports whether the stage is a running aggregate.
func (s *Stage) IsRunning() bool { return s.Kind == Aggregating && !s.HasWindow() }

// Columns returns how many the stage's results have.
func (s *Stage) Columns() int {
	if s.Kind == Aggregating {
		return FirstKeyColumn + len(s.Keys) + len(s.Aggregates)
	}
	return FirstValueColumn + len(s.Values) + len(s.Over.Calls())
}

// Output is what is written for each result of the last stage.
type Output struct {
	Columns []*expr.Expr
	Names   []string // of the Columns; one with none holds a whole event
	Types   []*format.Type
	Texts   []string // how the query writes each

	HasWindow, HasID bool
	MayCap           bool // whether the query collects, so that a result can have _capped
	// Start, End and ID are set where those come from an earlier stage.
	Start, End, ID *expr.Expr
	// Key is the Kafka key where the stage has no key of its own, and otherwise nil.
	Key *expr.Expr
}

// Compile plans a query. A mistake in it is an *Error.
func Compile(source Source) (plan *Plan, err error) {
	defer parse.Catch(&err)
	var s *statement
	compound := false
	if source.Query.SQL != "" {
		p := newParser(&source.Query)
		s = p.query()
		compound = p.compound
	} else {
		s = shorthand(&source.Key, source.Gap)
	}
	var eventTime *node
	if source.Time.SQL != "" {
		eventTime = parseTime(&source.Time)
	}
	eventID := parseEventID(&source.DedupBy)
	b := newBinder(&source, eventTime, compound)
	if !source.Times.IsAuto() {
		first := newBinder(&source, eventTime, compound)
		first.query(s, nil)
		b.formatted = first.timeFields()
	}
	return b.bind(s, eventID), nil
}

// Last returns the last stage.
func (p *Plan) Last() *Stage { return &p.Stages[len(p.Stages)-1] }

// Stateless reports whether each event's result depends on that event alone.
func (p *Plan) Stateless() bool { return p.Stages[0].Kind == Passing && len(p.Stages[0].Keys) == 0 }

// WaitsForTime reports whether any result comes out only once the watermark has moved.
func (p *Plan) WaitsForTime() bool {
	return slices.ContainsFunc(p.Stages, func(s Stage) bool { return s.HasWindow() || s.Kind == Analyzing })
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

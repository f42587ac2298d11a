// Package plan turns a query into a plan: the fields to decode, the stages to run and the columns to write.
// docs/sql.md describes the language.
//
// Compile works in three steps. Package parse builds a syntax tree. Binding (the bind_*.go files) resolves names,
// checks the query, and makes a stage for STITCH, each GROUP BY and each PARTITION BY. Lowering (the lower*.go files)
// numbers the columns, so that each stage reads only the results of the stage before it.
//
// The same Request always gives the same Plan, and any mistake gives a *parse.Error that points at it. The order of a
// stage's aggregates and values is part of the stored state, so it never depends on the order of the SELECT list.
// Callers must not change a Plan, except to load its Tables and its GeoIP, and may share it between goroutines.
package plan

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/web"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Plan is a query that is ready to run.
type Plan struct {
	// Fields are what is decoded from each record.
	Fields []format.Field
	// Unnests split each record in turn. Everything after them reads the events that they give.
	Unnests []Unnest
	// Inputs counts the columns of an event: its time, the Fields, and the Results and IsLast of the Unnests.
	Inputs int

	// Time is an event's time, before TIME_FORMAT is applied. Like Filter and the first stage's expressions over
	// rows, it reads the input EventTime and the inputs from FirstField on.
	Time *expr.Expr
	// Filter selects the events that reach the first stage. It is nil if all do.
	Filter *expr.Expr
	// FilterReadsTime means that the Filter reads the input EventTime.
	FilterReadsTime bool
	// ForgetWhen selects the events that erase their key, whatever the Filter says. It is nil if none does.
	ForgetWhen *expr.Expr
	// RequiredParts has the indexes of the SubjectParts that a request must have. Those are all the parts, unless the
	// condition says whose data it means by asking that some are not NULL. Without that, a request that had lost its
	// user would erase everyone who shares its device or its country. OptionalParts has the others.
	RequiredParts []int
	OptionalParts []OptionalPart
	subject       *stitchedSubject // nil unless the plan stitches

	// Tables are what the query joins, in the order of their first joins.
	Tables []*Table
	// GeoIP is the database that geoip reads, which the caller must load. It is nil if nothing calls geoip.
	GeoIP *web.GeoIP

	// Stages run one after another, each on the results of the stage before. There is at least one.
	Stages []Stage
	Output Output
	// Emission is what the query itself says about when its windows come out.
	Emission parse.Emission
	wording  wording

	// Warnings describe what is valid in the query, but is probably a mistake.
	Warnings []string
}

// The inputs of an expression over events.
const (
	EventTime = iota
	FirstField
)

// Last returns the last stage.
func (p *Plan) Last() *Stage { return &p.Stages[len(p.Stages)-1] }

// Stateless reports whether each event's result depends on that event alone.
func (p *Plan) Stateless() bool { return p.Stages[0].Kind == Passing && len(p.Stages[0].Keys) == 0 }

// WaitsForTime reports whether any result comes out only once the watermark has moved.
func (p *Plan) WaitsForTime() bool {
	waits := func(s Stage) bool { return s.HasWindow() || s.Kind == Analyzing || s.Kind == Stitching }
	return slices.ContainsFunc(p.Stages, waits)
}

// KeyedByRecordKey reports whether the first stage's only key is the Kafka record's key.
func (p *Plan) KeyedByRecordKey() bool {
	keys := p.Stages[0].Keys
	return len(keys) == 1 && keys[0].String() == format.Field{Part: format.FromKey}.String()
}

// TimedByRecord reports whether the event time is the Kafka record's timestamp.
func (p *Plan) TimedByRecord() bool {
	return p.Time.String() == format.Field{Part: format.FromKafkaTime}.String()
}

// Unnest makes an event of each element of an array.
type Unnest struct {
	Array *expr.Expr
	// Name is what the fields of the element have as their format.Field.Array.
	Name string
	// KeepsEmpty means that an array with no elements gives one event, whose element is NULL.
	KeepsEmpty bool
	// Carried lists the inputs that are set before this UNNEST, and read after it.
	Carried []int
	// Computed are the expressions that are needed after this UNNEST, and are the same for all elements.
	// Results has the input that holds the value of each.
	Computed, Results []*expr.Expr
	// IsLast is the input that says whether an event is the last that its array gives. It is nil if nothing reads that.
	IsLast *expr.Expr
}

func (u Unnest) String() string {
	if u.KeepsEmpty {
		return u.Array.String() + ", or NULL if it is empty"
	}
	return u.Array.String()
}

// Kind is what a stage does with its rows.
type Kind uint8

// The kinds.
const (
	Aggregating Kind = iota // aggregates by key, and perhaps by window
	Analyzing               // adds the values of window functions to each row
	Passing                 // is the only stage of a query that only filters and projects
	Stitching               // adds the person to each event
)

// Stage is one operator, with what goes into it and what comes out.
type Stage struct {
	Kind Kind
	// Exchange means that a shuffle feeds the stage, since rows with one key may be in several tasks of the stage
	// before.
	Exchange bool
	// Once means that a window emits only when it expires, since a later stage or an outer SELECT reads it.
	Once bool

	// Spacing is the least time between the windows of one key that the stage reads, or 0 if it reads events.
	Spacing time.Duration
	// ByStart means that the stage's windows go by the start of the window that each row comes in. That start is the
	// Fixed.At of an aggregate, and the Time of window functions. The stage's watermark then stays StartLag behind that
	// of the stage before, and its results wait as long.
	ByStart  bool
	StartLag time.Duration
	// Reach is how far the frames of window functions reach in time, if no window bounds them.
	Reach windowspec.Reach

	// These read the stage's rows, which are events or the results of the stage before.
	Time    *expr.Expr
	Keys    []*expr.Expr
	Values  []*expr.Expr
	EventID []*expr.Expr // the parts of an event's id, if duplicates are skipped

	// These read the Values. At most one of Session and Fixed is set.
	Session    windowspec.Session
	Fixed      windowspec.Fixed
	Aggregates []aggregate.Spec // sorted by spelling, so that state does not depend on the order of SELECT
	Over       windowspec.Over
	Stitch     Stitch

	// Having filters the stage's results, whose columns result_columns.go lists. It is nil if all are kept.
	Having *expr.Expr
}

// HasWindow reports whether a window bounds the stage's state.
func (s *Stage) HasWindow() bool { return s.Session.IsSet() || s.Fixed.IsSet() }

// IsRunning reports whether the stage is a running aggregate.
func (s *Stage) IsRunning() bool { return s.Kind == Aggregating && !s.HasWindow() }

// KeyPartsOf returns, for each key of an earlier stage, its index among this stage's keys. It reports false if this
// stage lacks one of those keys, so that its windows depend on the rows of several of that stage's keys.
func (s *Stage) KeyPartsOf(earlier *Stage) (parts []int, sharesKey bool) {
	for _, key := range earlier.Keys {
		index := slices.IndexFunc(s.Keys, func(own *expr.Expr) bool { return equal(own, key) })
		if index < 0 {
			return nil, false
		}
		parts = append(parts, index)
	}
	return parts, true
}

// Columns returns the number of columns in the stage's results.
func (s *Stage) Columns() int {
	switch s.Kind {
	case Aggregating:
		return FirstKeyColumn + len(s.Keys) + len(s.Aggregates)
	case Stitching:
		return s.PersonUserColumn() + 1
	}
	return FirstValueColumn + len(s.Values) + len(s.Over.Calls())
}

// Output is what is written for each result of the last stage.
type Output struct {
	// These have one element for each column. A column with no name holds all the fields of an event.
	Columns []*expr.Expr
	Names   []string
	Types   []*format.Type // nil where a type is not known until records are read
	Texts   []string       // the columns as the query writes them

	// HasWindow and HasID say whether a result has the members window and _id.
	HasWindow, HasID bool
	// MayCap means that the query collects values, so that a result can have the member _capped.
	MayCap bool
	// Start, End and ID are set if the window and the id of a result come from a stage before the last.
	Start, End, ID *expr.Expr
	// Key is the Kafka key of a result if the stage has no key of its own or is Stitching, and otherwise nil.
	Key *expr.Expr
}

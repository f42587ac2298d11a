package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// relation describes the rows that a SELECT reads or yields.
type relation struct {
	columns []namedColumn
	tables  []wholeTable // the tables whose columns the rows have too
	time    *expr.Expr
	window  *rowWindow // or nil
	id      *expr.Expr // nil for events

	isInput   bool // the rows come straight from the input, through no SELECT
	isEvents  bool // each row stands for one event
	isRunning bool // the rows are the results of a running aggregate

	aggregatedBy *stageBuilder // or nil
}

// namedColumn is a column of a relation. A column with no name stands for all the fields of an event.
type namedColumn struct {
	name  string
	value *expr.Expr
	text  string // the column as a SELECT wrote it
	// excluded are the fields that a column with no name lacks.
	excluded []exclusion
}

// column returns the first column with a name, or nil.
func (r *relation) column(name string) *expr.Expr { return findColumn(r.columns, name) }

func findColumn(columns []namedColumn, name string) *expr.Expr {
	for _, column := range columns {
		if column.name == name {
			return column.value
		}
	}
	return nil
}

// columnNames returns the names of the columns, and of the event's fields if a schema gives them.
func (r *relation) columnNames() (names []string) {
	for _, column := range r.columns {
		switch {
		case column.name != "":
			names = append(names, column.name)
		case column.value.Type.IsObject():
			for _, member := range column.value.Type.Members {
				names = append(names, member.Name)
			}
		}
	}
	return names
}

// wholeEvent returns the column that stands for all the fields of an event, or nil.
func (r *relation) wholeEvent() *expr.Expr { return r.column("") }

// hasEventFields reports whether a name that is not a column can be a field of the event.
func (r *relation) hasEventFields() bool { return r.wholeEvent() != nil }

// implicitColumn returns the member that every row has under a name without selecting it, or nil.
func (r *relation) implicitColumn(name string) *expr.Expr {
	switch {
	case name == "_timestamp":
		return r.time
	case name == "_id":
		return r.id
	case name == "window" && !r.isEvents:
		return r.window.part(name)
	}
	return nil
}

// isReserved reports whether results can have a member of this name besides the SELECT list.
func (r *relation) isReserved(name string) bool {
	if name == "_pane" {
		return !r.isEvents
	}
	return r.implicitColumn(name) != nil
}

// rowWindow is the window that the rows of a relation are in.
type rowWindow struct {
	start, end *expr.Expr
	reason, id *expr.Expr // set for a session

	// fixed is the TUMBLE, HOP or INSTANT that has opened the window. It is zero for a session.
	fixed    windowspec.Fixed
	width    time.Duration // as in fixed; unless it is 0, each bound decides the other
	longest  time.Duration // 0 for a session with no max_duration
	spacing  time.Duration // the least time between two windows of one key
	hasRules bool          // session rules can give two windows of one key the same start

	// disjoint means that rows with the same keys have windows that do not overlap. The timesInside, which are known
	// to lie inside a row's window, then come in the same order as the windows.
	disjoint    bool
	keys        []*expr.Expr
	timesInside []*expr.Expr
}

// windowNames are the names for the rows' window and its bounds.
var windowNames = []string{"window", "window_start", "window_end", "window.start", "window.end"}

func isWindowName(name string) bool { return slices.Contains(windowNames, strings.ToLower(name)) }

// part returns what window, window_start or window_end means. It returns nil for any other name, or if w is nil.
func (w *rowWindow) part(name string) *expr.Expr {
	if w == nil {
		return nil
	}
	switch strings.ToLower(name) {
	case "window_start":
		return w.start
	case "window_end":
		return w.end
	case "window":
		return mustCall("WINDOW", w.start, w.end)
	}
	return nil
}

// determinedBy reports whether rows with equal keys must be in the same window. If so, it returns the keys without
// the ones that name the window, and otherwise all the keys. w may be nil.
func (w *rowWindow) determinedBy(keys []*expr.Expr) (otherKeys []*expr.Expr, determined bool) {
	if w == nil {
		return keys, false
	}

	whole := w.part("window")
	hasStart := containsEqual(keys, w.start)
	hasEnd := containsEqual(keys, w.end)
	hasBounds := hasStart && hasEnd
	if w.width != 0 {
		hasBounds = hasStart || hasEnd
	}
	if !hasBounds && !containsEqual(keys, whole) {
		return keys, false
	}

	namesWindow := func(key *expr.Expr) bool { return equal(key, whole) || equal(key, w.start) || equal(key, w.end) }
	return slices.DeleteFunc(slices.Clone(keys), namesWindow), true
}

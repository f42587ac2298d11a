package plan

import (
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// relation is the rows that a SELECT reads or yields.
type relation struct {
	columns []namedColumn
	time    *expr.Expr
	window  *rowWindow // or nil
	id      *expr.Expr // nil for events

	isInput bool
	events  bool   // each row stands for one event
	running bool   // the rows are those of a running aggregate
	maker   *draft // the stage that aggregated them, or nil
}

// namedColumn has no name if it stands for all of an event's fields.
type namedColumn struct {
	name  string
	value *expr.Expr
	text  string // how a SELECT wrote it
}

func (r *relation) column(name string) *expr.Expr {
	if i := slices.IndexFunc(r.columns, func(c namedColumn) bool { return c.name == name }); i >= 0 {
		return r.columns[i].value
	}
	return nil
}

// open reports whether a name that is no column is a field of the event.
func (r *relation) open() bool { return r.column("") != nil }

// member returns what every row has under a name, or nil.
func (r *relation) member(name string) *expr.Expr {
	switch {
	case name == "_timestamp":
		return r.time
	case name == "_id":
		return r.id
	case name == "window" && !r.events:
		return r.window.part(name)
	}
	return nil
}

// rowWindow is the window that rows are in.
type rowWindow struct {
	start, end *expr.Expr
	reason, id *expr.Expr    // of a session
	width      time.Duration // 0 if it varies
	step       time.Duration // the least time between two of one key
	ruled      bool          // two of one key can have the same start

	// If apart, rows with the same keys have windows that do not overlap. The times
	// that lie inside those then have the same order as the windows.
	apart  bool
	keys   []*expr.Expr
	inside []*expr.Expr
}

var windowNames = []string{"window", "window_start", "window_end", "window.start", "window.end"}

// part returns what a name for the window means, or nil.
func (w *rowWindow) part(name string) *expr.Expr {
	name = strings.ToLower(name)
	switch {
	case w == nil:
	case name == "window_start":
		return w.start
	case name == "window_end":
		return w.end
	case name == "window":
		return call("WINDOW", w.start, w.end)
	}
	return nil
}

// pinnedBy reports whether rows with the same keys must have the same window, and returns the other keys.
func (w *rowWindow) pinnedBy(keys []*expr.Expr) (others []*expr.Expr, pinned bool) {
	if w == nil {
		return keys, false
	}
	whole := w.part("window")
	start := has(keys, w.start)
	end := has(keys, w.end)
	if !has(keys, whole) && (!start || !end) && (w.width == 0 || !start && !end) {
		return keys, false
	}
	return slices.DeleteFunc(slices.Clone(keys), func(key *expr.Expr) bool { return has([]*expr.Expr{whole, w.start, w.end}, key) }), true
}

func equal(a, b *expr.Expr) bool { return a != nil && b != nil && a.String() == b.String() }

func has(list []*expr.Expr, e *expr.Expr) bool {
	return slices.ContainsFunc(list, func(each *expr.Expr) bool { return equal(each, e) })
}

func hasAll(list, wanted []*expr.Expr) bool {
	listed := map[string]bool{}
	for _, e := range list {
		listed[e.String()] = true
	}
	return !slices.ContainsFunc(wanted, func(e *expr.Expr) bool { return !listed[e.String()] })
}

// follow takes a path into a computed value.
func follow(n *node, e *expr.Expr, path format.Path) *expr.Expr {
	for _, step := range path {
		function, args := e.Parts()
		switch bound := slices.Index([]string{"start", "end"}, strings.ToLower(step.Name)); {
		case function == "WINDOW" && bound < 0:
			parse.Fail(n.at, "a window has only a start and an end")
		case function == "WINDOW":
			e = args[bound]
		case step.IsIndex:
			e = call("ELEMENT", e, expr.Constant(value.Int(int64(step.Index))))
		default:
			e = call("MEMBER", e, expr.Constant(value.String(step.Name)))
		}
	}
	return e
}

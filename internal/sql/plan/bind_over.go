package plan

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// analysis is the part of a draft with window functions. All have one PARTITION BY.
type analysis struct {
	windowNode *node      // the window that it opens, or nil
	window     *rowWindow // that one
	orders     map[string]*ordering
	byTime     bool // whether rows that tie go by time
}

// ordering is an ORDER BY with its calls, by their spelling.
type ordering struct {
	keys    []windowspec.SortKey
	calls   map[string]boundCall
	streams bool // the rows come in this order
}

type boundCall struct {
	*windowspec.Call
	result *expr.Expr // its input is set once all calls are known
}

func hasOver(n *node) bool { return n.over != nil }

func misplacedOver(n *node, where place) {
	if where == inWhere || where == inHaving {
		parse.Fail(n.at, "a window function is computed after WHERE and HAVING; filter by it with QUALIFY")
	}
	parse.Fail(n.at, "a window function cannot stand %s; compute it in a subquery", where)
}

// resolve returns a window's definition, with what it takes from the one that it names.
func (s *scope) resolve(w *windowSpec) *windowSpec {
	full := *w
	for depth := 0; full.base.isName(); depth++ {
		name := full.base
		base := s.statement.namedWindow(name.text)
		switch {
		case base == nil:
			var known []string
			for _, each := range s.statement.windows {
				known = append(known, each.name.text)
			}
			parse.Fail(name.at, "this SELECT has no WINDOW named %s%s", name.text, suggest.Hint(name.text, known))
		case depth == len(s.statement.windows):
			parse.Fail(name.at, "the window %s is defined by itself", name.text)
		case full.partition != nil && base.partition != nil, full.order != nil && base.order != nil, full.frame != nil && base.frame != nil:
			parse.Fail(w.at, "this repeats a clause that the window %s has already", name.text)
		}
		full.base, full.frame = base.base, cmp.Or(full.frame, base.frame)
		full.partition, full.order = slices.Concat(full.partition, base.partition), slices.Concat(full.order, base.order)
	}
	return &full
}

// specs returns the windows that the SELECT uses. With no OVER those are the
// named ones, which session_id() and window_start can mean.
func (s *scope) specs() (specs []*windowSpec) {
	s.statement.contains(func(n *node) bool {
		if n.over != nil {
			specs = append(specs, s.resolve(n.over))
		}
		return false
	})
	if specs == nil {
		for _, w := range s.statement.windows {
			specs = append(specs, s.resolve(w.spec))
		}
	}
	return specs
}

func (s *scope) partitionsBy(window *node) bool {
	return slices.ContainsFunc(s.specs(), func(w *windowSpec) bool {
		return slices.ContainsFunc(w.partition, func(n *node) bool { return s.same(n, window) })
	})
}

// openWindows makes the stages that open a window, so that any item of SELECT can name that.
func (s *scope) openWindows() {
	for _, w := range s.specs() {
		if p := s.partitioning(w); p.windowNode != nil {
			s.windowedStage(w, p)
		}
	}
}

// opened returns the stages of the SELECT that open a window.
func (s *scope) opened() []*draft {
	return slices.DeleteFunc(slices.Clone(s.analyses), func(d *draft) bool { return d.analysis.windowNode == nil })
}

// soleWindow returns the window that the stages all open, or nil if they differ.
func (s *scope) soleWindow(opened []*draft) *rowWindow {
	first := opened[0].analysis
	if slices.ContainsFunc(opened[1:], func(d *draft) bool { return d.Session.IsSet() || !s.same(d.analysis.windowNode, first.windowNode) }) {
		return nil
	}
	return first.window
}

func (d *draft) slides() bool { return d.Fixed.Slides() }

// partitioning is a PARTITION BY.
type partitioning struct {
	keys       []*expr.Expr
	windowNode *node // the window that it opens, or nil
	inherits   bool  // it has the rows' own window
}

func (s *scope) inOver(n *node) *expr.Expr {
	return s.overResults(n, sight{aliases: len(s.statement.items), within: inOver})
}

func (s *scope) partitioning(w *windowSpec) (p partitioning) {
	listed := map[string]bool{}
	for _, n := range w.partition {
		if name, ok := n.simpleName(); ok {
			if i := s.aliased(name, len(s.statement.items)); i >= 0 && isWindow(s.statement.items[i].node) {
				n = s.statement.items[i].node
			}
		}
		switch {
		case !isWindow(n) || s.same(n, s.windowNode):
			if key := s.inOver(n); !listed[key.String()] {
				listed[key.String()] = true
				p.keys = append(p.keys, key)
			}
		case p.windowNode != nil:
			parse.Fail(n.at, "PARTITION BY takes one window, and has %s already", p.windowNode.at)
		default:
			p.windowNode = n
		}
	}
	if p.windowNode == nil {
		p.keys, p.inherits = s.rows.window.pinnedBy(p.keys)
	}
	return p
}

// findAnalysis returns the SELECT's stage with these keys that also fits, or nil.
func (s *scope) findAnalysis(p partitioning, fits func(*draft) bool) *draft {
	for _, d := range s.analyses {
		if len(d.Keys) == len(p.keys) && hasAll(d.Keys, p.keys) && s.same(d.analysis.windowNode, p.windowNode) && fits(d) {
			return d
		}
	}
	return nil
}

func (s *scope) newAnalysis(w *windowSpec, p partitioning) *draft {
	d := s.newStage(w.at, Analyzing, s.rows)
	d.analysis = &analysis{windowNode: p.windowNode, orders: map[string]*ordering{}, byTime: !s.rows.events}
	d.Keys = p.keys
	switch {
	case p.inherits:
		d.inherit(s.rows.window)
	case p.windowNode != nil:
		s.bindWindow(p.windowNode, d, s.rows, func(n *node, where place) *expr.Expr {
			return s.overResults(n, sight{aliases: len(s.statement.items), within: where})
		})
		d.analysis.window = d.rowWindow()
	}
	if len(s.analyses) > 0 && (d.slides() || s.analyses[0].slides()) {
		// The first has copied each row into all its windows.
		if !s.same(s.analyses[0].analysis.windowNode, p.windowNode) {
			parse.Fail(w.at, "HOP gives each row once for each of its windows, so all window functions of its SELECT must have that same HOP; compute the others in a subquery")
		}
		d.inherit(s.analyses[0].analysis.window)
	}
	s.analyses = append(s.analyses, d)
	return d
}

func (s *scope) windowedStage(w *windowSpec, p partitioning) *draft {
	if d := s.findAnalysis(p, func(d *draft) bool { return d.HasWindow() }); d != nil {
		return d
	}
	return s.newAnalysis(w, p)
}

// overCall binds a call with OVER. Its arguments see so many aliases.
func (s *scope) overCall(n *node, aliases int) *expr.Expr {
	w := s.resolve(n.over)
	p := s.partitioning(w)
	windowed := p.windowNode != nil || p.inherits
	if isAboutSession(n) {
		if !windowed {
			return aboutSession(n, nil)
		}
		return aboutSession(n, cmp.Or(s.windowedStage(w, p).analysis.window, s.rows.window))
	}
	if s.group != nil {
		aliases = len(s.statement.items)
	}
	order := s.sortKeys(w, p)
	c, constant := s.function(n, w, &order, func(arg *node) *expr.Expr { return s.overResults(arg, sight{aliases: aliases, within: inOver}) })
	text := (&windowspec.Order{Keys: order.keys}).String()
	var d *draft
	if windowed {
		d = s.windowedStage(w, p)
	} else {
		s.checkRunning(n, w, &order, c)
		d = s.findAnalysis(p, func(d *draft) bool { return !d.HasWindow() && d.analysis.orders[text] != nil })
		if d == nil {
			d = s.newAnalysis(w, p)
		}
		d.Reach = max(d.Reach, order.reach)
	}
	if d.analysis.orders[text] == nil {
		d.analysis.orders[text] = &ordering{keys: order.keys, calls: map[string]boundCall{}, streams: order.streams}
	}
	if c == nil {
		return constant
	}
	calls := d.analysis.orders[text].calls
	if _, known := calls[c.String()]; !known {
		s.addCall(n)
		result := s.column(d, 0, "("+c.String()+" "+text+")", c.Type())
		result.Times = c.ResultTimes()
		calls[c.String()] = boundCall{c, result}
	}
	return withNulls(n, calls[c.String()].result)
}

// sorting is a call's ORDER BY.
type sorting struct {
	keys    []windowspec.SortKey
	given   bool          // otherwise the keys are the event time, and all rows are peers
	streams bool          // the rows of a partition come in the order of the first key
	steady  bool          // that key is the event time, give or take a constant
	reach   time.Duration // of a RANGE, if it is
}

func (s *scope) sortKeys(w *windowSpec, p partitioning) (o sorting) {
	if len(w.order) > windowspec.MaxSortKeys {
		parse.Fail(w.at, "ORDER BY takes up to %d keys", windowspec.MaxSortKeys)
	}
	for _, key := range w.order {
		e := s.inOver(key.node)
		if _, constant := e.Value(); constant && key.node.kind == nodeLiteral && !key.node.literal.IsNull() {
			parse.Fail(key.node.at, "a constant gives no order; a field's name takes double quotes or none, and OVER takes no positions")
		}
		if equal(e, s.rows.window.part("window")) {
			e = s.rows.window.start
		}
		o.keys = append(o.keys, windowspec.SortKey{Value: e, Descending: key.descending, NullsFirst: key.nullsFirst, Times: s.formatOf(e)})
	}
	o.given = len(o.keys) > 0
	if !o.given {
		o.keys = []windowspec.SortKey{{Value: s.rows.time}}
	}
	first := &o.keys[0]
	window := s.rows.window
	switch {
	case s.isTime(first.Value, s.rows), p.windowNode == nil && !p.inherits && s.namesTime(first.Value, s.rows):
		first.NullsFirst = false
		o.streams = true
		if !countsInUnits(w.frame) {
			first.Value = s.rows.time
		}
		o.steady = equal(first.Value, s.rows.time)
	case s.rows.events || window == nil:
	case equal(first.Value, window.end), equal(first.Value, window.start) && window.width > 0:
		o.streams = true
		o.steady = true
	case equal(first.Value, window.start), has(window.inside, first.Value):
		o.streams = window.apart && hasAll(p.keys, window.keys)
	}
	o.streams = o.streams && !first.Descending
	return o
}

// checkRunning refuses what has no answer until a stream ends. c may be nil.
func (s *scope) checkRunning(n *node, w *windowSpec, order *sorting, c *windowspec.Call) {
	const addWindow = "put a window in PARTITION BY, such as TUMBLE('1h') or SESSION('30m')"
	hint := addWindow
	if s.rows.window != nil {
		hint = "add window to PARTITION BY"
	}
	if order.streams {
		if c != nil && c.NeedsAll() {
			if !order.given && c.Function.Framed() {
				hint += ", or ORDER BY _time for the value so far"
			}
			parse.Fail(n.at, "%s here needs every row of its partition, and with no window a partition never ends; %s", strings.ToLower(n.nameAt.String()), hint)
		}
		return
	}
	key := w.order[0].node
	switch window, e := s.rows.window, order.keys[0].Value; {
	case order.keys[0].Descending:
		parse.Fail(key.at, "a stream cannot be ordered by %s DESC, since a later row could always come first; %s", key.at, hint)
	case !s.rows.events && window != nil && (equal(e, window.start) || has(window.inside, e)):
		parse.Fail(key.at, "these windows can overlap, so they do not come in the order of %s; order by window_end, or partition by all of their keys", key.at)
	case s.rows.events:
		hint += "; or, if this is the event time, set SESSIONIZER_TIME to it"
	}
	parse.Fail(key.at, "a stream cannot be ordered by %s, since a later row could always come first; order by _time, or %s", key.at, hint)
}

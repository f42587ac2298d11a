package plan

import (
	"cmp"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// analysis is the part of an Analyzing stage that is being bound. All its window functions have one PARTITION BY.
type analysis struct {
	// windowCall is the window in PARTITION BY, and window is what that call opens. Both are nil if there is none.
	windowCall *parse.Node
	window     *rowWindow

	orders     map[string]*orderGroup // by the spelling of ORDER BY
	tiesByTime bool                   // whether rows that tie in ORDER BY are ordered by their time
}

// orderGroup is the window functions of a stage that share an ORDER BY.
type orderGroup struct {
	keys           []windowspec.SortKey
	calls          map[string]boundCall // by spelling
	isArrivalOrder bool                 // see sortOrder
}

type boundCall struct {
	*windowspec.Call
	result *expr.Expr // lowering numbers this leaf, once all the stage's calls are known
}

// partitioning is a bound PARTITION BY.
type partitioning struct {
	keys       []*expr.Expr // without the window
	windowCall *parse.Node  // the window that it opens, or nil
	inherits   bool         // whether it partitions by the window that the rows are in already
}

func (p partitioning) hasWindow() bool { return p.windowCall != nil || p.inherits }

func failMisplacedOver(n *parse.Node, where place) {
	if where == inWhere || where == inHaving {
		parse.Fail(n.At, "a window function is computed after WHERE and HAVING; filter by it with QUALIFY")
	}
	parse.Fail(n.At, "a window function cannot stand %s; compute it in a subquery", where)
}

// bindOverCall binds a call with OVER. Its arguments see the aliases of the given number of leading items.
func (s *scope) bindOverCall(n *parse.Node, aliases int) *expr.Expr {
	spec := s.resolveNamedWindows(n.Over)
	partition := s.bindPartitioning(spec)
	if isSessionFunction(n) {
		if !partition.hasWindow() {
			return bindSessionFunction(n, nil)
		}
		stage := s.windowedStage(spec, partition)
		return bindSessionFunction(n, cmp.Or(stage.analysis.window, s.rows.window))
	}

	visible := visibility{aliases: aliases, within: inOver}
	if s.groupStage != nil {
		visible = s.allAliases(inOver)
	}
	bindArg := func(arg *parse.Node) *expr.Expr { return s.bindResult(arg, visible) }
	order := s.bindSortOrder(spec, partition)
	call, constant := s.bindWindowFunction(n, spec, &order, bindArg)
	orderSpelling := (&windowspec.Order{Keys: order.keys}).String()

	var stage *stageBuilder
	if partition.hasWindow() {
		stage = s.windowedStage(spec, partition)
	} else {
		s.checkUnwindowed(n, spec, &order, call)
		stage = s.unwindowedStage(spec, partition, orderSpelling)
		stage.Reach = stage.Reach.Union(order.reach)
	}

	group := stage.analysis.orders[orderSpelling]
	if group == nil {
		group = &orderGroup{keys: order.keys, calls: map[string]boundCall{}, isArrivalOrder: order.isArrivalOrder}
		stage.analysis.orders[orderSpelling] = group
	}
	if call == nil {
		return constant
	}

	spelling := call.String()
	if _, known := group.calls[spelling]; !known {
		s.countCall(n)
		result := s.computedColumn(stage, 0, "("+spelling+" "+orderSpelling+")", call.Type())
		result.Times = call.ResultTimes()
		group.calls[spelling] = boundCall{Call: call, result: result}
	}
	return restoreNulls(n, group.calls[spelling].result)
}

// bindInOver binds an expression inside the parentheses of OVER.
func (s *scope) bindInOver(n *parse.Node) *expr.Expr { return s.bindResult(n, s.allAliases(inOver)) }

// resolveNamedWindows returns a window specification with the clauses that it takes from named windows.
func (s *scope) resolveNamedWindows(spec *parse.Window) *parse.Window {
	resolved := *spec
	for depth := 0; resolved.Base != nil; depth++ {
		id := resolved.Base
		base := s.query.NamedWindow(id.Name)
		switch {
		case base == nil:
			var known []string
			for _, named := range s.query.Windows {
				known = append(known, named.Name)
			}
			parse.Fail(id.At, "this SELECT has no WINDOW named %s%s", id.Name, suggest.Hint(id.Name, known))
		case depth == len(s.query.Windows):
			parse.Fail(id.At, "the window %s is defined by itself", id.Name)
		case shareClause(&resolved, base):
			parse.Fail(spec.At, "this repeats a clause that the window %s has already", id.Name)
		}

		resolved.Base = base.Base
		resolved.PartitionBy = slices.Concat(resolved.PartitionBy, base.PartitionBy)
		resolved.OrderBy = slices.Concat(resolved.OrderBy, base.OrderBy)
		resolved.Frame = cmp.Or(resolved.Frame, base.Frame)
	}
	return &resolved
}

func shareClause(a, b *parse.Window) bool {
	bothPartition := a.PartitionBy != nil && b.PartitionBy != nil
	bothOrder := a.OrderBy != nil && b.OrderBy != nil
	bothFrame := a.Frame != nil && b.Frame != nil
	return bothPartition || bothOrder || bothFrame
}

// windowSpecs returns the resolved specification of each OVER in the SELECT. With no OVER it returns the named
// windows instead, since session_id() and window_start can refer to them.
func (s *scope) windowSpecs() []*parse.Window {
	var specs []*parse.Window
	s.query.Contains(func(n *parse.Node) bool {
		if hasOver(n) {
			specs = append(specs, s.resolveNamedWindows(n.Over))
		}
		return false
	})
	if specs != nil {
		return specs
	}

	for _, named := range s.query.Windows {
		specs = append(specs, s.resolveNamedWindows(named.Window))
	}
	return specs
}

// partitionsBy reports whether any PARTITION BY of the SELECT has a window.
func (s *scope) partitionsBy(windowCall *parse.Node) bool {
	for _, spec := range s.windowSpecs() {
		for _, key := range spec.PartitionBy {
			if s.same(key, windowCall) {
				return true
			}
		}
	}
	return false
}

func (s *scope) bindPartitioning(spec *parse.Window) partitioning {
	var partition partitioning
	listed := map[string]bool{}
	for _, n := range spec.PartitionBy {
		if item := s.aliasedItem(n); item != nil && isWindow(item) {
			n = item
		}

		if isWindow(n) && !s.same(n, s.groupWindow) {
			if partition.windowCall != nil {
				parse.Fail(n.At, "PARTITION BY takes one window, and has %s already", partition.windowCall.At)
			}
			partition.windowCall = n
			continue
		}
		if key := s.bindInOver(n); !listed[key.String()] {
			listed[key.String()] = true
			partition.keys = append(partition.keys, key)
		}
	}

	if partition.windowCall == nil {
		partition.keys, partition.inherits = s.rows.window.determinedBy(partition.keys)
	}
	return partition
}

// openOverWindows makes the stages whose PARTITION BY opens a window. It comes before the SELECT list is bound, so
// that any item there can name the window.
func (s *scope) openOverWindows() {
	for _, spec := range s.windowSpecs() {
		if partition := s.bindPartitioning(spec); partition.windowCall != nil {
			s.windowedStage(spec, partition)
		}
	}
}

// windowOpeningStages returns the SELECT's Analyzing stages that open a window.
func (s *scope) windowOpeningStages() []*stageBuilder {
	var opening []*stageBuilder
	for _, stage := range s.overStages {
		if stage.analysis.windowCall != nil {
			opening = append(opening, stage)
		}
	}
	return opening
}

// commonWindow returns the window that some stages all open, or nil if their windows differ. The sessions of two
// stages always differ, since the stages have different keys.
func (s *scope) commonWindow(opening []*stageBuilder) *rowWindow {
	first := opening[0].analysis
	for _, other := range opening[1:] {
		if other.Session.IsSet() || !s.same(other.analysis.windowCall, first.windowCall) {
			return nil
		}
	}
	return first.window
}

// windowedStage returns the stage for a partitioning that has a window, and makes the stage if there is none yet.
func (s *scope) windowedStage(spec *parse.Window, partition partitioning) *stageBuilder {
	for _, stage := range s.overStages {
		if s.isPartitionedBy(stage, partition) && stage.HasWindow() {
			return stage
		}
	}
	return s.newOverStage(spec, partition)
}

// unwindowedStage is windowedStage for a partitioning without a window. Such a stage has only one ORDER BY.
func (s *scope) unwindowedStage(spec *parse.Window, partition partitioning, orderSpelling string) *stageBuilder {
	for _, stage := range s.overStages {
		if s.isPartitionedBy(stage, partition) && !stage.HasWindow() && stage.analysis.orders[orderSpelling] != nil {
			return stage
		}
	}
	return s.newOverStage(spec, partition)
}

func (s *scope) isPartitionedBy(stage *stageBuilder, partition partitioning) bool {
	sameKeys := len(stage.Keys) == len(partition.keys) && containsAll(stage.Keys, partition.keys)
	return sameKeys && s.same(stage.analysis.windowCall, partition.windowCall)
}

func (s *scope) newOverStage(spec *parse.Window, partition partitioning) *stageBuilder {
	stage := s.newStage(spec.At, Analyzing, s.rows)
	stage.Keys = partition.keys
	stage.analysis = &analysis{
		windowCall: partition.windowCall,
		orders:     map[string]*orderGroup{},
		tiesByTime: !s.rows.isEvents,
	}

	switch {
	case partition.inherits:
		stage.inheritWindow(s.rows.window)
	case partition.windowCall != nil:
		bindArg := func(n *parse.Node) *expr.Expr { return s.bindResult(n, s.allAliases(inWindow)) }
		s.bindWindow(partition.windowCall, stage, s.rows, bindArg)
		stage.analysis.window = stage.resultWindow()
	}

	if len(s.overStages) > 0 && (stage.slides() || s.overStages[0].slides()) {
		// The first stage has copied each row into all its windows, so this stage must not do so again.
		first := s.overStages[0].analysis
		if !s.same(first.windowCall, partition.windowCall) {
			parse.Fail(spec.At, "HOP gives each row once for each of its windows, so all window functions of its "+
				"SELECT must have that same HOP; compute the others in a subquery")
		}
		stage.inheritWindow(first.window)
		stage.StartLag = 0 // the first stage has waited already
	}

	s.overStages = append(s.overStages, stage)
	return stage
}

package plan

import (
	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// visibility is what an expression after GROUP BY may name.
type visibility struct {
	// aliases is the number of leading items of the SELECT list whose aliases are visible.
	aliases int
	// within is the place of the expression if window functions cannot stand there, and is otherwise empty.
	within place
}

func (s *scope) allAliases(within place) visibility {
	return visibility{aliases: len(s.query.Items), within: within}
}

// bindResult binds an expression that is computed after GROUP BY: in the SELECT list, HAVING, QUALIFY or OVER.
func (s *scope) bindResult(n *parse.Node, visible visibility) *expr.Expr {
	s.countTerms(n.At, 1)
	return s.noteWritten(n, s.bindResultNode(n, visible))
}

func (s *scope) bindResultNode(n *parse.Node, visible visibility) *expr.Expr {
	if key := s.repeatedGroupKey(n, visible); key != nil {
		return s.countSize(n, key)
	}

	switch {
	case hasOver(n):
		if visible.within != "" {
			failMisplacedOver(n, visible.within)
		}
		return s.noteNumbering(n, s.bindOverCall(n, visible.aliases))
	case isAggregate(n):
		return restoreNulls(n, s.bindAggregate(n))
	case isWindow(n):
		if window := s.repeatedWindow(n, visible); window != nil {
			return window.part("window")
		}
	case n.Kind == parse.KindName:
		return s.bindResultName(n, visible)
	case isUnnest(n):
		return s.bindSelectUnnest(n, visible)
	case isSessionFunction(n):
		return bindSessionFunction(n, s.visibleWindow(n, visible))
	case isHeader(n):
		if s.groupStage != nil {
			s.failUngrouped(n, visible)
		}
		return s.bindRow(n, visible.within)
	}
	return s.bindScalar(n, func(arg *parse.Node) *expr.Expr { return s.bindResult(arg, visible) })
}

// repeatedGroupKey returns the key of GROUP BY that an expression repeats, or nil. The two may differ in whether they
// write the table's name, but an exact match or an alias comes first.
func (s *scope) repeatedGroupKey(n *parse.Node, visible visibility) *expr.Expr {
	isAlias := n.Kind == parse.KindName && s.aliasIndex(n.Path[0].Name, visible.aliases) >= 0
	var inexact *expr.Expr
	for _, key := range s.groupKeys {
		if !s.sameUnqualified(n, key.node) {
			continue
		}
		if s.same(n, key.node) {
			return key.result
		}
		if inexact == nil && !isAlias {
			inexact = key.result
		}
	}
	return inexact
}

// repeatedWindow returns the window that a call such as TUMBLE('1h') in the SELECT list repeats, or nil.
func (s *scope) repeatedWindow(n *parse.Node, visible visibility) *rowWindow {
	if s.same(n, s.groupWindow) {
		return s.rows.window
	}
	for _, stage := range s.windowOpeningStages() {
		if s.same(n, stage.analysis.windowCall) && visible.within == "" {
			return stage.analysis.window
		}
	}
	return nil
}

// bindResultName resolves a name that is not a key of GROUP BY. In order, the name can be an alias, a part of the
// window, or what the rows have.
func (s *scope) bindResultName(n *parse.Node, visible visibility) *expr.Expr {
	path := s.path(n)
	name := path[0].Name
	isGrouped := s.groupStage != nil

	if s.namesTableColumn(n) {
		if isGrouped {
			s.checkKeyHasAlias(n)
			s.failUngrouped(n, visible)
		}
		return s.bindTableColumn(n, visible.within)
	}
	if i := s.aliasIndex(name, visible.aliases); i >= 0 {
		if isGrouped || s.aliasHidesField(n, i, visible) {
			return s.followPath(n, s.bindItem(i, visible.within), path[1:])
		}
	}

	meansRowColumn := !isGrouped && (n.Quoted || s.from.column(name) != nil)
	if isWindowName(name) && !meansRowColumn {
		if part := s.visibleWindow(n, visible).part(name); part != nil {
			return s.followPath(n, part, path[1:])
		}
	}

	if !isGrouped {
		if s.bareWord(n) == "_timestamp" {
			return s.from.time
		}
		return s.bindRowName(n, visible.within)
	}

	if name == "_time" && visible.within == inOver {
		name = "_timestamp"
	}
	implicit := s.rows.implicitColumn(name)
	if implicit == nil || len(path) > 1 {
		s.failUngrouped(n, visible)
	}
	return implicit
}

// visibleWindow returns the window that a name such as window_start means, or nil. If the rows are events, that is
// the window which the SELECT's window functions open.
func (s *scope) visibleWindow(n *parse.Node, visible visibility) *rowWindow {
	opening := s.windowOpeningStages()
	if !s.rows.isEvents || len(opening) == 0 || visible.within != "" {
		return s.rows.window
	}

	window := s.commonWindow(opening)
	if window == nil {
		parse.Fail(n.At, "the window functions here open several windows, so %s could mean any; "+
			"give each its own subquery", n.At)
	}
	return window
}

// failUngrouped refuses an expression that reads single rows in a SELECT that aggregates.
func (s *scope) failUngrouped(n *parse.Node, visible visibility) {
	var known []string
	for _, key := range s.groupKeys {
		known = append(known, key.node.At.String())
	}
	for _, item := range s.query.Items[:visible.aliases] {
		if item.Alias != "" {
			known = append(known, item.Alias)
		}
	}

	if s.rows.window != nil {
		known = append(known, windowNames...)
	} else if isWindowName(s.path(n).String()) {
		parse.Fail(n.At, "this query has no window; put one in GROUP BY, such as TUMBLE('1h')")
	}
	parse.Fail(n.At, "%s is neither a key nor inside an aggregate, such as first(%[1]s)%s",
		n.At, suggest.Hint(n.At.String(), known))
}

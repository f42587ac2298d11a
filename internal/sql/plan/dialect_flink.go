package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// Flink's window functions in FROM give each row the columns of its window, before any join or WHERE. In general that
// takes a stage of its own, which holds rows. Where the SELECT only groups or partitions by that window, the window
// is folded into that clause instead, and the plan is the one that our own spelling gives.

const (
	windowTime = "window_time"
	// ofFrom ends the second names of window_start and window_end, which no alias hides.
	ofFrom = " of FROM"
)

// fromWindowColumns are the columns that a window function in FROM adds.
var fromWindowColumns = []string{"window_start", "window_end", windowTime}

// fromWindow translates the window function in the FROM of one SELECT.
type fromWindow struct {
	*scope
	keys []*parse.Node // those of its PARTITION BY
	call *parse.Node
}

func (s *scope) translateFromWindow() {
	partition := s.query.FromWindow.PartitionBy
	w := fromWindow{scope: s, keys: partition[:len(partition)-1], call: partition[len(partition)-1]}
	w.addColumnsToStars()

	lists := w.keyLists()
	if !w.canFold(lists) {
		for _, list := range lists {
			w.keyByEnd(*list)
		}
		names := map[string]string{"start": w.nameOfBound("start"), "end": w.nameOfBound("end")}
		w.replaceColumns(func(at parse.Span, bound string) *parse.Node { return parse.NewName(at, names[bound]) })
		return
	}

	for _, list := range lists {
		*list = slices.DeleteFunc(*list, w.isWindowKey)
	}
	w.replaceColumns(func(at parse.Span, bound string) *parse.Node { return parse.WindowBound(at, w.call, bound) })
	for _, list := range lists {
		*list = append(*list, w.call)
	}
	s.query.FromWindow = nil
}

// nameOfBound returns the name that reads the "start" or the "end" of a window that is not folded. Where a SELECT
// aggregates, an alias would hide the plain name, as after CAST(window_start AS STRING) AS window_start.
func (w fromWindow) nameOfBound(bound string) string {
	name := "window_" + bound
	if w.isAggregating() && w.query.HasAlias(name) {
		return name + ofFrom
	}
	return name
}

// addColumnsToStars lists the window's columns after the star of FROM, except those that it excludes, and those that
// other items give.
func (w fromWindow) addColumnsToStars() {
	query := w.query
	i := slices.IndexFunc(query.Items, func(item parse.SelectItem) bool {
		n := item.Node
		return n.Kind == parse.KindStar && (len(n.Path) == 0 || query.NamesFrom(n.Path[0].Name))
	})
	if i < 0 || w.isAggregating() {
		return
	}

	star := query.Items[i].Node
	var added []parse.SelectItem
	for _, name := range fromWindowColumns {
		hasName := func(n *parse.Node) bool { return query.ColumnName(n) == name }
		isListed := func(item parse.SelectItem) bool { return item.Alias == "" && hasName(item.Node) }
		if !slices.ContainsFunc(star.Args, hasName) && !query.HasAlias(name) && !slices.ContainsFunc(query.Items, isListed) {
			added = append(added, parse.SelectItem{Node: parse.NewName(star.At, name), Alias: name, AliasAt: star.At})
		}
	}
	star.Args = slices.DeleteFunc(star.Args, w.isColumn)
	query.Items = slices.Insert(query.Items, i+1, added...)
}

// keyLists returns the GROUP BY of a SELECT that aggregates, and otherwise each PARTITION BY.
func (w fromWindow) keyLists() (lists []*[]*parse.Node) {
	if w.isAggregating() {
		return append(lists, &w.query.GroupBy)
	}
	parse.Walk(w.query.OwnExpressions(), func(n *parse.Node) {
		if hasOver(n) {
			lists = append(lists, &n.Over.PartitionBy)
		}
	})
	return lists
}

// canFold reports whether the results are the same if each list of keys opens the window itself.
func (w fromWindow) canFold(lists []*[]*parse.Node) bool {
	if len(lists) == 0 || w.query.GroupByAll || w.query.Windows != nil || w.readsColumnsOfSingleRows() {
		return false
	}
	isSession := w.call.Calls("session")
	for _, list := range lists {
		others := slices.DeleteFunc(slices.Clone(*list), w.isWindowKey)
		for i, key := range others {
			others[i] = w.resolveKey(key)
		}
		if len(others) == len(*list) || w.readsColumn(others...) || slices.ContainsFunc(others, isWindow) {
			return false
		}
		if isSession && (!w.hasAll(others, w.keys) || !w.hasAll(w.keys, others)) {
			return false
		}
	}
	return !isSession || w.keepsSessionsWhole()
}

// readsColumnsOfSingleRows reports whether the window's columns are read before the rows are grouped or partitioned.
func (w fromWindow) readsColumnsOfSingleRows() bool {
	early := []*parse.Node{w.query.Where}
	for _, join := range w.query.Joins {
		early = append(early, join.AsOf, join.On)
	}
	isAggregating := w.isAggregating()
	parse.Walk(w.query.OwnExpressions(), func(n *parse.Node) {
		if isAggregate(n) || hasOver(n) && !isAggregating {
			early = append(early, slices.DeleteFunc(slices.Clone(n.Children()), func(child *parse.Node) bool {
				return hasOver(n) && slices.Contains(n.Over.PartitionBy, child)
			})...)
		}
	})
	return w.readsColumn(early...)
}

// keepsSessionsWhole reports whether the joins and WHERE keep either all of a session's rows or none. A row that they
// drop still holds its session together.
func (w fromWindow) keepsSessionsWhole() bool {
	query := w.query
	dropsRows := func(join parse.Join) bool { return !join.IsLeft }
	if len(query.Unnests) > 0 || slices.ContainsFunc(query.Joins, dropsRows) {
		return false
	}
	return query.Where == nil || w.followsFrom(query.Where, w.keys)
}

func (w fromWindow) hasAll(list, wanted []*parse.Node) bool {
	isMissing := func(n *parse.Node) bool { return !w.isAmong(n, list) }
	return !slices.ContainsFunc(wanted, isMissing)
}

func (s *scope) isAmong(n *parse.Node, list []*parse.Node) bool {
	return slices.ContainsFunc(list, func(listed *parse.Node) bool { return s.sameColumn(n, listed) })
}

// followsFrom reports whether an expression is the same for all rows that have the same keys.
func (s *scope) followsFrom(n *parse.Node, keys []*parse.Node) bool {
	s.countTerms(n.At, 1)
	if s.isAmong(n, keys) {
		return true
	}
	varies := func(arg *parse.Node) bool { return !s.followsFrom(arg, keys) }
	return n.Kind != parse.KindName && !isHeader(n) && !slices.ContainsFunc(n.Args, varies)
}

func (w fromWindow) isColumn(n *parse.Node) bool {
	return slices.Contains(fromWindowColumns, w.query.ColumnName(n))
}

// readsColumn reports whether any of some expressions reads one of the window's columns, perhaps through an alias.
func (w fromWindow) readsColumn(expressions ...*parse.Node) (reads bool) {
	var aliased []*parse.Node
	parse.Walk(expressions, func(n *parse.Node) {
		reads = reads || w.isColumn(n)
		aliased = append(aliased, w.aliasedItem(n))
	})
	parse.Walk(aliased, func(n *parse.Node) { reads = reads || w.isColumn(n) })
	return reads
}

func (w fromWindow) isWindowKey(key *parse.Node) bool {
	return w.isColumn(key) || w.isColumn(w.resolveKey(key))
}

// resolveKey returns the item that a key of GROUP BY refers to, or else the key.
func (w fromWindow) resolveKey(key *parse.Node) *parse.Node {
	if !slices.Contains(w.query.GroupBy, key) {
		return key
	}
	return w.resolveItemReference(key)
}

// keyByEnd puts window_end in place of the key window_time, so that the key is known to name the window.
func (w fromWindow) keyByEnd(keys []*parse.Node) {
	for i, key := range keys {
		if w.query.ColumnName(key) == windowTime {
			keys[i] = parse.NewName(key.At, "window_end")
		}
	}
}

// replaceColumns writes the window's columns in terms of its "start" and its "end".
func (w fromWindow) replaceColumns(bound func(at parse.Span, bound string) *parse.Node) {
	w.query.Replace(func(n *parse.Node) *parse.Node {
		switch w.query.ColumnName(n) {
		case "window_start":
			return bound(n.At, "start")
		case "window_end":
			return bound(n.At, "end")
		case windowTime:
			return lastMillisecond(bound(n.At, "end"))
		}
		return nil
	})
}

// bindFromWindow makes the stage of a window function in FROM that has not been folded, and puts the rows of FROM in
// its windows.
func (s *scope) bindFromWindow() {
	spec := s.query.FromWindow
	if spec == nil {
		return
	}
	if !s.from.isEvents {
		parse.Fail(spec.At, "these rows are aggregates, so their new window can only be grouped by, as in "+
			"GROUP BY window_start, window_end, with the keys of any PARTITION BY; put other conditions in the subquery")
	}

	rows := *s.from
	s.beforeSelectList(func() { rows.window = s.windowedStage(spec, s.bindPartitioning(spec)).analysis.window })
	rows.isInput = false
	isReplaced := func(column namedColumn) bool { return slices.Contains(fromWindowColumns, column.name) }
	rows.columns = slices.DeleteFunc(slices.Clone(rows.columns), isReplaced)
	s.from = &rows
	if s.isAggregating() {
		s.addColumn("window_start"+ofFrom, rows.window.start)
		s.addColumn("window_end"+ofFrom, rows.window.end)
	}
}

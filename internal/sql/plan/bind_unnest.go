package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

const unnestAdvice = "after the table, as in FROM events, UNNEST(batch) AS e"

// joinUnnest adds the column of an UNNEST in FROM to the rows of that clause.
func (s *scope) joinUnnest(unnest parse.Unnest) {
	namesTable := unnest.Name == s.tableAlias || s.tableNamed(unnest.Name) != nil
	if s.from.column(unnest.Name) != nil || namesTable || isMetadata(unnest.Name) {
		parse.Fail(unnest.NameAt, "%s names something else here already", unnest.Name)
	}
	element := s.addUnnest(unnest.Array, s.bindRow(unnest.Array, inUnnest), unnest.KeepsEmpty)
	s.addColumn(unnest.Name, element)
	s.elements[unnest.Name] = element
	s.joinedElements = append(s.joinedElements, unnest.Name)
}

// bindSelectUnnest binds unnest(array) in the SELECT list, and returns the element.
func (s *scope) bindSelectUnnest(n *parse.Node, visible visibility) *expr.Expr {
	if len(n.Args) != 1 || hasAggregateModifiers(n) {
		parse.Fail(n.At, "unnest takes one array")
	}
	if s.groupStage != nil || visible.within != "" || s.query.Contains(hasOver) {
		failMisplacedUnnest(n)
	}

	array := n.Args[0]
	if s.selectUnnest.node == nil {
		element := s.addUnnest(array, s.bindRow(array, inUnnest), false)
		s.selectUnnest = boundNode{node: n, result: element}
		if i := slices.Index(s.itemNodes(), n); i >= 0 {
			s.elements[s.query.Items[i].Alias] = element
		}
	} else if !s.same(n, s.selectUnnest.node) {
		parse.Fail(n.At, "a SELECT unnests one array; put others after FROM, as in FROM events, UNNEST(%s) AS e",
			array.At)
	}
	return s.selectUnnest.result
}

func failMisplacedUnnest(n *parse.Node) {
	parse.Fail(n.At, "UNNEST cannot stand here; put it "+unnestAdvice)
}

// addUnnest makes an event of each element of an array, and returns the element.
func (b *binder) addUnnest(n *parse.Node, array *expr.Expr, keepsEmpty bool) *expr.Expr {
	if len(b.stages) == 0 || b.openStitching() != nil {
		array = b.atOwnEventTime(n, array)
	}
	name := array.String() + "[]"
	stitchingStage := b.openStitching()
	switch {
	case len(b.stages) > 0 && stitchingStage == nil:
		parse.Fail(n.At, "UNNEST splits records into events, so it comes before any GROUP BY or window function; "+
			"put it in the innermost subquery")
	case b.lastStageRead(array) > 0:
		parse.Fail(n.At, "UNNEST splits a record before its person is known, so the array cannot depend on that")
	case isConstant(array) && !array.Type.Is(value.KindJSON):
		parse.Fail(n.At, "this is a constant; a field's name takes double quotes or none")
	case b.readsEventTime(array):
		parse.Fail(n.At, "each element has an event time of its own, so the array cannot depend on _time")
	case b.unnestIndex(name) >= 0:
		parse.Fail(n.At, "this array is unnested already")
	case !array.MayBeArray():
		failNoArray(n)
	}

	unnest := Unnest{Array: array, Name: name, KeepsEmpty: keepsEmpty}
	if stitchingStage != nil {
		b.unnestBeforeStitching(stitchingStage, &unnest)
	}
	b.plan.Unnests = append(b.plan.Unnests, unnest)
	return b.field(format.Field{Part: format.FromElement, Array: name})
}

func failNoArray(n *parse.Node) {
	parse.Fail(n.At, "this is not an array; if it is JSON in a string, write parse_json(%s)", n.At)
}

// unnestIndex returns the index of the plan's Unnest with a Name, or -1.
func (b *binder) unnestIndex(name string) int {
	return slices.IndexFunc(b.plan.Unnests, func(u Unnest) bool { return u.Name == name })
}

// warnOfSharedEventID warns if all the elements of the last UNNEST would have the same id.
func (b *binder) warnOfSharedEventID(id []*expr.Expr) {
	if len(id) == 0 || len(b.plan.Unnests) == 0 {
		return
	}

	last := b.plan.Unnests[len(b.plan.Unnests)-1]
	for _, part := range id {
		for _, leaf := range leaves(part) {
			if b.fieldOf[leaf].Array == last.Name {
				return
			}
		}
	}
	b.warn("the elements of %s share the id in SESSIONIZER_DEDUP_BY, so only the first counts for each key; "+
		"name a field of the element too", last.Array)
}

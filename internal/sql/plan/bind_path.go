package plan

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

func isMetadata(name string) bool {
	_, ok := format.Metadata[name]
	return ok || name == "_time"
}

// path returns a node's path without the steps that certainly name the table, such as the table's alias. The table's
// own name usually stays, since a record may have a field of that name.
func (s *scope) path(n *parse.Node) format.Path {
	if n.Kind != parse.KindName || !canBeQualified(n.Path) {
		return n.Path
	}
	qualifier := n.Path[0].Name
	name := n.Path[1].Name

	if qualifier == s.tableAlias {
		if slices.Contains(s.joinedElements, name) {
			parse.Fail(n.At, "%s also names an element of UNNEST here; give that another name", name)
		}
		return n.Path[1:]
	}
	for _, unnest := range s.query.Unnests {
		if unnest.Table == qualifier && unnest.Name == name {
			return n.Path[1:]
		}
	}

	if s != s.inputScope {
		if s.query.Stitch != nil && qualifier == s.query.Table { // an alias after STITCH does not hide a WITH query's name
			return n.Path[1:]
		}
		return n.Path
	}
	if steps := s.schemaSteps(n.Path); steps > 0 {
		return n.Path[steps:]
	}
	isStitched := s.query.Stitch != nil && (name == personName || name == personUserName)
	if (isMetadata(name) || isStitched) && s.isQualified(n.Path) {
		return n.Path[1:]
	}
	return n.Path
}

// schemaSteps counts the steps before the table's own name, in a path that starts with all of a dotted name such as
// public.clicks. It returns 0 for any other path.
func (s *scope) schemaSteps(path format.Path) int {
	steps := 0
	for part := range strings.SplitSeq(s.query.Table, ".") {
		if steps+1 >= len(path) || !strings.EqualFold(path[steps].Name, part) {
			return 0
		}
		steps++
	}
	return steps - 1
}

// unqualifiedPath is path, but also without the table's own name.
func (s *scope) unqualifiedPath(n *parse.Node) format.Path {
	path := s.path(n)
	if n.Kind == parse.KindName && s == s.inputScope && s.isQualified(path) {
		return path[1:]
	}
	return path
}

// bareWord returns the name of a node that is one word without quotes, and so may be a built-in name. Otherwise it
// returns "".
func (s *scope) bareWord(n *parse.Node) string {
	if path := s.path(n); n.Kind == parse.KindName && len(path) == 1 && !n.Quoted {
		return path[0].Name
	}
	return ""
}

// same reports whether two syntax trees are the same expression, however each is written. Either may be nil.
func (s *scope) same(x, y *parse.Node) bool { return s.sameBy(x, y, s.path) }

// sameUnqualified is same, except that it ignores whether a field is written with the table's name.
func (s *scope) sameUnqualified(x, y *parse.Node) bool { return s.sameBy(x, y, s.unqualifiedPath) }

func (s *scope) sameBy(x, y *parse.Node, pathOf func(*parse.Node) format.Path) bool {
	if x == y || x == nil || y == nil {
		return x == y
	}
	s.countTerms(x.At, 1)

	sameHead := x.Kind == y.Kind && x.Literal == y.Literal && x.Name == y.Name
	sameModifiers := x.Distinct == y.Distinct && x.Nulls == y.Nulls && x.Over == y.Over
	if !sameHead || !sameModifiers || !slices.Equal(pathOf(x), pathOf(y)) {
		return false
	}
	if isMetadata(s.bareWord(x)) != isMetadata(s.bareWord(y)) {
		return false // in quotes, _key is a field
	}

	sameChild := func(x, y *parse.Node) bool { return s.sameBy(x, y, pathOf) }
	sameKey := func(x, y parse.SortKey) bool {
		return x.Descending == y.Descending && x.NullsFirst == y.NullsFirst && sameChild(x.Node, y.Node)
	}
	sameOrder := slices.EqualFunc(x.OrderBy, y.OrderBy, sameKey)
	return sameOrder && slices.EqualFunc(x.Args, y.Args, sameChild) && sameChild(x.Filter, y.Filter)
}

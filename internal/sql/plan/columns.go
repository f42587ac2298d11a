package plan

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
)

// isReserved reports whether results can have a member of this name besides the SELECT list.
func (r *relation) isReserved(name string) bool {
	return r.member(name) != nil || name == "_pane" && !r.events
}

// columns binds and names the SELECT list, for rows like out.
func (s *scope) columns(out *relation) (columns []namedColumn) {
	items := s.statement.items
	aliases := map[string]bool{}
	numbers := map[string]int{}
	wanted := map[string]int{} // by columns with no alias
	for _, it := range items {
		if it.alias == "" {
			wanted[s.defaultName(it.node)]++
		} else if aliases[it.alias] {
			parse.Fail(it.aliasAt, "two columns are named %s", it.alias)
		}
		aliases[it.alias] = it.alias != ""
	}
	taken := maps.Clone(aliases)
	starred := false
	hasStar := slices.ContainsFunc(items, func(it item) bool { return it.node.kind == nodeStar })
	for i, it := range items {
		if it.node.kind == nodeStar && s.group == nil {
			for _, c := range s.starred(it, starred) {
				s.spend(it.node, 1)
				listed := taken[c.name] && slices.ContainsFunc(columns, func(other namedColumn) bool { return other.name == c.name && equal(other.value, c.value) })
				if !aliases[c.name] && !listed {
					columns = append(columns, namedColumn{name: unused(c.name, taken, numbers), value: s.reused(it.node, c.value), text: c.name})
				}
			}
			starred = true
			continue
		}
		e := s.item(i, "")
		name := cmp.Or(it.alias, s.defaultName(it.node))
		if equal(out.member(name), e) || starred && it.alias == "" && equal(s.in.column(name), e) && !aliases[name] && (&relation{columns: columns}).column(name) != nil {
			continue // every result has this column anyway
		}
		if out.isReserved(name) {
			if it.alias != "" {
				parse.Fail(it.aliasAt, "results have a member %s of their own; choose another name", name)
			}
			taken[name] = true
		}
		if it.alias == "" {
			if _, isName := it.node.simpleName(); !isName && hasStar && s.mentions(it.node, name) {
				taken[name] = true // by the field that it is named after
			}
			if wanted[name] > 1 && it.node.kind == nodeName {
				name = pathName(s.path(it.node), 0)
			}
			name = unused(cmp.Or(name, "column"), taken, numbers)
		}
		columns = append(columns, namedColumn{name: name, value: e, text: it.node.at.String()})
	}
	return columns
}

// starred returns the columns that * stands for.
func (s *scope) starred(it item, repeated bool) []namedColumn {
	path := it.node.path
	switch {
	case it.alias != "":
		parse.Fail(it.aliasAt, "* stands for many columns, so it takes no name")
	case repeated:
		parse.Fail(it.node.at, "* is here twice")
	case len(path) == 0:
		return s.in.columns
	case path[0].Name == cmp.Or(s.alias, s.statement.table) && !slices.Contains(s.joined, path[0].Name):
		return s.in.columns[:len(s.in.columns)-len(s.joined)]
	}
	element := s.in.column(path[0].Name)
	if f, ok := s.sources[element]; !ok || f.Source != format.FromElement || len(f.Path) > 0 {
		parse.Fail(it.node.at, "only the table's name or alias, or an element of UNNEST, can stand before .*; to pass an object on, name it alone")
	}
	return []namedColumn{{value: element}}
}

// item binds an item of SELECT. One that is only a name does not mean an earlier
// alias where it could be a field, so that a AS b, b AS a swaps two.
func (s *scope) item(i int, within place) *expr.Expr {
	n := s.statement.items[i].node
	if _, isName := n.simpleName(); isName && s.group == nil && s.in.open() {
		i = 0
	}
	return s.overResults(n, sight{aliases: i, within: within})
}

// unused numbers a name if it is taken. last has each name's latest number.
func unused(name string, taken map[string]bool, last map[string]int) string {
	unique := name
	for taken[unique] {
		last[name] = max(last[name], 1) + 1
		unique = name + "_" + strconv.Itoa(last[name])
	}
	taken[unique] = true
	return unique
}

// defaultName names a column after its expression.
func (s *scope) defaultName(n *node) string {
	if isWindow(n) {
		return "window"
	}
	return cmp.Or(s.words(n), "column")
}

func (s *scope) words(n *node) string {
	s.spend(n, 1)
	var words []string
	switch {
	case n.kind == nodeName || n.kind == nodePath && slices.ContainsFunc(n.path, func(step format.Step) bool { return !step.IsIndex }):
		last := len(n.path) - 1
		for n.path[last].IsIndex {
			last--
		}
		return pathName(n.path, last)
	case n.kind == nodeOperator && n.name == "CASE":
		return "case"
	case n.kind == nodeCall:
		words = append(words, n.name)
	}
	if n.distinct {
		words = append(words, "distinct")
	}
	for _, arg := range n.args {
		if word := strings.TrimLeft(s.words(arg), "_"); word != "" && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return strings.Join(words, "_")
}

func pathName(path format.Path, from int) string {
	var words []string
	for _, step := range path[from:] {
		if step.IsIndex {
			step.Name = strconv.Itoa(step.Index)
		}
		words = append(words, step.Name)
	}
	return strings.Join(words, "_")
}

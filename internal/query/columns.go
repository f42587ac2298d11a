package query

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
)

// resultMembers are in a result besides the SELECT list.
var resultMembers = []string{"window", "_id", "_timestamp", "_pane"}

// columns binds and names the SELECT list.
func (b *binder) columns() {
	items := b.statement.items
	taken, numbers := map[string]bool{}, map[string]int{}
	wanted := map[string]int{} // by columns with no alias
	for _, it := range items {
		if it.alias == "" {
			wanted[b.defaultName(it.node)]++
		} else if taken[it.alias] {
			fail(it.aliasAt, "two columns are named %s", it.alias)
		}
		taken[it.alias] = true
	}
	for i, it := range items {
		e := b.overResults(it.node, i)
		name := cmp.Or(it.alias, b.defaultName(it.node))
		if slices.Contains(resultMembers, name) {
			if part := windowPart(format.Path{{Name: name}}.String()); part != nil && part.String() == e.String() {
				continue // every result has this column anyway
			}
			if it.alias != "" {
				fail(it.aliasAt, "results have a member %s of their own; choose another name", name)
			}
			taken[name] = true
		}
		if it.alias == "" {
			if wanted[name] > 1 && it.node.kind == nodeName {
				name = pathName(b.path(it.node), 0)
			}
			name = unused(name, taken, numbers)
		}
		b.stage.Columns, b.stage.Names = append(b.stage.Columns, e), append(b.stage.Names, name)
	}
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
func (b *binder) defaultName(n *node) string {
	if isWindow(n) {
		return "window"
	}
	return cmp.Or(b.words(n), "column")
}

func (b *binder) words(n *node) string {
	b.spend(n)
	var words []string
	switch {
	case n.kind == nodeName:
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
		if word := strings.TrimLeft(b.words(arg), "_"); word != "" && !slices.Contains(words, word) {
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

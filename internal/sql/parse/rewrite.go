package parse

import (
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
)

// Other engines' forms become ours by changes to the syntax tree. A new node has the span of what it stands for.

// Replace overwrites each node of the SELECT's own expressions for which replacement does not return nil. A replacement
// must not contain the node that it replaces. An item that is only a name or a call keeps that name for its column.
func (s *Select) Replace(replacement func(*Node) *Node) {
	children := func(n *Node) []*Node {
		if n.Kind == KindFind { // the names in the condition are the element's
			return n.Args
		}
		return n.Children()
	}
	search(s.OwnExpressions(), children, func(n *Node) bool {
		if replaced := replacement(n); replaced != nil {
			s.keepColumnName(n)
			*n = *replaced
		}
		return false
	})
}

// keepColumnName gives an item the alias that its expression suggests, if the node is an item that has none.
func (s *Select) keepColumnName(n *Node) {
	name := n.Name
	if n.Kind == KindName {
		name = n.Path[len(n.Path)-1].Name
	}
	i := slices.IndexFunc(s.Items, func(item SelectItem) bool { return item.Node == n })
	if i >= 0 && s.Items[i].Alias == "" && !s.HasAlias(name) {
		s.Items[i].Alias = name
		s.Items[i].AliasAt = n.At
	}
}

// HasAlias reports whether an item of the SELECT list has an alias.
func (s *Select) HasAlias(name string) bool {
	return slices.ContainsFunc(s.Items, func(item SelectItem) bool { return item.Alias == name })
}

// NamesFrom reports whether a name is that of the table in FROM, or its alias.
func (s *Select) NamesFrom(name string) bool {
	lastPart := s.Table[strings.LastIndexByte(s.Table, '.')+1:]
	return name != "" && (strings.EqualFold(name, s.TableAlias) || strings.EqualFold(name, lastPart))
}

// ColumnName returns the name of a node that is one name, perhaps after that of the table in FROM. Otherwise it
// returns "".
func (s *Select) ColumnName(n *Node) string {
	if n.Kind == KindName && len(n.Path) == 2 && s.NamesFrom(n.Path[0].Name) {
		return n.Path[1].Name
	}
	name, _ := n.SimpleName()
	return name
}

// NewName returns the node of a name without quotes.
func NewName(at Span, name string) *Node {
	return &Node{Kind: KindName, At: at, Path: format.Path{{Name: name}}}
}

// WindowBound returns the "start" or the "end" of the window that a call opens. No alias can hide it, as one can
// hide window_start.
func WindowBound(at Span, window *Node, bound string) *Node {
	return NewNode(Node{Kind: KindPath, At: at, NameAt: at, Args: []*Node{window}, Path: format.Path{{Name: bound}}})
}

// Minus returns the node of a difference.
func Minus(a, b *Node) *Node {
	return NewNode(Node{Kind: KindOperator, At: a.At, Name: "-", NameAt: a.At, Args: []*Node{a, b}})
}

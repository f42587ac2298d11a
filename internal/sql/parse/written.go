package parse

import "strings"

// Written returns the node's text on one line, without comments. It reports false for a node that the parser or a
// rewrite has made up, and whose text says something else: in x IS NOT NULL, the node under NOT has all that text.
func (n *Node) Written() (text string, ok bool) {
	text = OneLine(n.At.String())
	if n.Kind != KindOperator {
		return text, text != "" && text != "*"
	}
	reread, err := Condition(&Text{SQL: text})
	return text, err == nil && reread.Name == n.Name && reread.Kind == n.Kind
}

// OneLine returns whole tokens of SQL with one space in place of any white space and comments between them.
func OneLine(sql string) string {
	var line strings.Builder
	var previous token
	for i, t := range lex(&Text{SQL: sql}) {
		if i > 0 && !t.adjoins(previous) && !previous.is("(") && !t.is(")") {
			line.WriteByte(' ')
		}
		line.WriteString(t.at.String())
		previous = t
	}
	return line.String()
}

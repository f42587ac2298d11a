package querytest

import (
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// editor collects changes to a file's text. It touches only what differs, and keeps every comment.
type editor struct {
	*source
	edits []edit
}

// edit replaces the text [from, to).
type edit struct {
	from, to int
	text     string
}

// updated returns the text with expectations that have no differences.
func (s *source) updated(differences []difference) (*source, error) {
	s.indexLines()
	e := editor{source: s}
	for _, d := range differences {
		if err := e.mend(&d); err != nil {
			return nil, err
		}
	}

	slices.SortStableFunc(e.edits, func(a, b edit) int { return a.from - b.from })
	var text strings.Builder
	copied := 0
	for _, next := range e.edits {
		if next.from < copied {
			return nil, errors.New("--update cannot tell the rows of this file apart; put each on a line of its own")
		}
		text.WriteString(s.text[copied:next.from])
		text.WriteString(strings.ReplaceAll(next.text, "\n", s.newline()))
		copied = next.to
	}
	text.WriteString(s.text[copied:])
	return &source{text: text.String(), hasMark: s.hasMark}, nil
}

func (e *editor) replace(from, to int, text string) {
	e.edits = append(e.edits, edit{from: from, to: to, text: text})
}

func (e *editor) mend(d *difference) error {
	if d.afterSteps != nil {
		return e.appendStep(d)
	}
	if d.isShared || hasAnchor(d.value) {
		return findingAt(d.line, "--update leaves alone a step that has an anchor or is an alias, "+
			"since other steps would change with it")
	}

	keepsRows := len(d.missing) == 0 && len(d.unexpected) == 0 && len(d.changed) > 0
	keepsSome := len(d.missing) < len(d.rows)
	if keepsRows && d.value.Kind != yaml.AliasNode || keepsSome && isBlockList(d.value) {
		e.mendRows(d)
	} else {
		e.replaceRows(d)
	}
	return nil
}

func hasAnchor(n *yaml.Node) bool { return n.Anchor != "" || slices.ContainsFunc(n.Content, hasAnchor) }

func isBlockList(n *yaml.Node) bool {
	return n.Kind == yaml.SequenceNode && n.Style&yaml.FlowStyle == 0
}

// mendRows changes rows in place. Only a list with a dash for each row may gain or lose some.
func (e *editor) mendRows(d *difference) {
	for _, c := range d.changed {
		e.mendRow(c)
	}
	for _, expected := range d.missing {
		e.deleteRow(expected.node, d.value)
	}
	if len(d.unexpected) > 0 {
		e.appendLines(e.end(d.value), listLines(indentOf(d.value), d.spellUnexpected()))
	}
}

func (e *editor) mendRow(c change) {
	if slices.ContainsFunc(c.cells, func(wanted cell) bool { return wanted.written.value == nil }) {
		e.replaceNode(e.start(c.expected.node), c.expected.node, spellRow(c.actual, c.expected.names()))
		return
	}
	for _, wanted := range c.cells {
		old := wanted.written.value
		text := spell(lookUp(c.actual.json, wanted.name))
		if old.Line == wanted.written.key.Line {
			e.replaceNode(e.start(old), old, text)
		} else {
			e.replaceNode(e.afterColon(wanted.written.key), old, " "+text)
		}
	}
}

// replaceNode replaces the text from an index up to the end of a node. The comments there move above the first line.
func (e *editor) replaceNode(from int, n *yaml.Node, text string) {
	line := e.lineStart(from)
	for _, comment := range e.comments(from, n) {
		e.replace(line, line, e.text[line:e.skipOver(line, " ")]+comment+"\n")
	}
	e.replace(from, max(from, e.end(n)), text)
}

// deleteRow deletes a row's lines from a list with dashes, but not the comments on them.
func (e *editor) deleteRow(n, list *yaml.Node) {
	line := n.Line
	for line > list.Line && !strings.HasPrefix(e.text[e.skipOver(e.lineStarts[line-1], " "):], "-") {
		line--
	}
	from := e.lineStarts[line-1]
	end := e.lineEnd(e.end(n))

	comments := e.comments(from, n)
	if last := strings.TrimSpace(e.text[e.end(n):end]); last != "" {
		comments = append(comments, last)
	}
	text := ""
	for _, comment := range comments {
		text += "\n" + indentOf(list) + comment
	}
	endOfPreviousLine := len(strings.TrimSuffix(strings.TrimSuffix(e.text[:from], "\n"), "\r"))
	e.replace(endOfPreviousLine, end, text)
}

// replaceRows writes an expectation's whole value anew.
func (e *editor) replaceRows(d *difference) {
	spelled := map[*expectedRow]string{}
	for _, c := range d.changed {
		spelled[c.expected] = spellRow(c.actual, c.expected.names())
	}
	for _, expected := range d.missing {
		spelled[expected] = ""
	}

	var rows []string
	for i := range d.rows {
		text, differs := spelled[&d.rows[i]]
		if !differs {
			text = d.rows[i].spell()
		}
		if text != "" {
			rows = append(rows, text)
		}
	}
	rows = append(rows, d.spellUnexpected()...)

	from := e.afterColon(d.key)
	if len(rows) == 0 || d.isInFlow {
		e.replaceNode(from, d.value, " ["+strings.Join(rows, ", ")+"]")
		return
	}
	indent := indentOf(d.key) + "  "
	if isBlockList(d.value) {
		indent = indentOf(d.value)
	}
	e.replaceNode(from, d.value, "")
	e.appendLines(max(from, e.end(d.value)), listLines(indent, rows))
}

// appendStep adds a step that expects the rows which came out after the last such step.
func (e *editor) appendStep(d *difference) error {
	if !isBlockList(d.afterSteps) || hasAlias(d.afterSteps) {
		return findingAt(d.line, "--update cannot add a step to this list; end the list with \"expect: []\"")
	}
	indent := indentOf(d.afterSteps)
	e.appendLines(e.end(d.afterSteps), "\n"+indent+"- expect:"+listLines(indent+"    ", d.spellUnexpected()))
	return nil
}

// appendLines adds lines, which each start with a line break, below the line that has an index.
func (e *editor) appendLines(at int, lines string) { e.replace(e.lineEnd(at), e.lineEnd(at), lines) }

func indentOf(n *yaml.Node) string { return strings.Repeat(" ", n.Column-1) }

func listLines(indent string, rows []string) string {
	return "\n" + indent + "- " + strings.Join(rows, "\n"+indent+"- ")
}

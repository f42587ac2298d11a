package querytest

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/format"
)

// difference is how the rows that came out differ from an expectation.
type difference struct {
	*expectation
	changed    []change
	missing    []*expectedRow
	unexpected []row
	hint       string // why rows may be missing, or ""
}

// change is a row that differs from the expected one.
type change struct {
	expected *expectedRow
	actual   row
	cells    []cell // the expected ones that differ
}

func (d *difference) isEmpty() bool { return len(d.changed)+len(d.missing)+len(d.unexpected) == 0 }

func (d *difference) findings() (found []finding) {
	if d.isEmpty() {
		return []finding{findingAt(d.line, "%s has no value; write [] for no rows, or run test --update", d.name)}
	}

	for _, c := range d.changed {
		var clauses []string
		for _, wanted := range c.cells {
			got := spell(lookUp(c.actual.json, wanted.name))
			clauses = append(clauses, fmt.Sprintf("%s is %s, and not %s", wanted.name, clip(got), clip(spell(wanted.json))))
		}
		found = append(found, findingAt(c.expected.node.Line, "%s\n- %s\n+ %s", strings.Join(clauses, "; "),
			clip(c.expected.spell()), clip(spellRow(c.actual, c.expected.names()))))
	}
	for _, expected := range d.missing {
		found = append(found, findingAt(expected.node.Line, "this row did not come out\n- %s", clip(expected.spell())))
	}
	slices.SortStableFunc(found, func(a, b finding) int { return a.line - b.line })

	problem := "a row came out that is not listed"
	if d.afterSteps != nil {
		problem = "a row came out that no later step expects"
	}
	for i, spelled := range d.spellUnexpected() {
		found = append(found, findingAt(d.line, "%s\n+ %s", cmp.Or(d.unexpected[i].story, problem), clip(spelled)))
	}

	found = abridge(found)
	if d.hint != "" {
		found[len(found)-1].text += "\n" + d.hint
	}
	return found
}

// spellUnexpected spells the unexpected rows by the columns that the expected ones name, if they name any.
func (d *difference) spellUnexpected() (rows []string) {
	named := d.names()
	for _, actual := range d.unexpected {
		names := named
		if len(names) == 0 {
			names = usualNames(actual.json, d.outlet)
		}
		rows = append(rows, spellRow(actual, names))
	}
	return rows
}

// abridge keeps the first findings of many.
func abridge(found []finding) []finding {
	const shown = 20
	if len(found) <= shown+1 {
		return found
	}
	return append(found[:shown], findingAt(found[shown].line, "and %d more", len(found)-shown))
}

func clip(text string) string {
	const shownColumns = 1000
	return terminal.Clip(terminal.Printable(text), shownColumns)
}

func (r *expectedRow) spell() string {
	return spellMapping(r.names(), func(i int) string { return r.cells[i].json })
}

// spellRow returns some columns of a row as one line of YAML.
func spellRow(actual row, names []string) string {
	return spellMapping(names, func(i int) string { return lookUp(actual.json, names[i]) })
}

func spellMapping(names []string, jsonOf func(int) string) string {
	var entries []string
	for i, name := range names {
		entries = append(entries, spellText(name)+": "+spell(jsonOf(i)))
	}
	return "{" + strings.Join(entries, ", ") + "}"
}

// spell returns JSON as one line of YAML that is read as the same value. No JSON at all is null.
func spell(json string) string {
	json = cmp.Or(json, format.Null)
	if json[0] == '"' {
		return spellText(format.Unquote(json))
	}
	if json[0] != '{' && json[0] != '[' {
		return json
	}

	var parts []string
	for label, part := range format.Parts(json) {
		if label == "" {
			parts = append(parts, spell(part))
		} else {
			parts = append(parts, spellText(format.Unquote(label))+": "+spell(part))
		}
	}
	return json[:1] + strings.Join(parts, ", ") + json[len(json)-1:]
}

// plainText matches text that needs no quotes between braces: words, paths, times, and URLs with no query.
var plainText = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^[\pL\d_/]([ :]?[\pL\d_/.@+=-])*$`)
})

func spellText(text string) string {
	if _, isLiteral := literalOf(text); !isLiteral && plainText().MatchString(text) {
		return text
	}
	return strconv.Quote(strings.ToValidUTF8(text, "\uFFFD")) // YAML has all of Go's escapes
}

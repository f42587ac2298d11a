package querytest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// expectation is a step that lists all that has come out of an outlet since the last such step.
type expectation struct {
	placement
	line   int
	outlet outlet
	rows   []expectedRow
	// afterSteps is set in place of the placement if the step is not written yet, but belongs at the end of that list.
	afterSteps *yaml.Node
}

// placement says how an expectation is written.
type placement struct {
	entry
	isInFlow bool // the step is between braces
	isShared bool // an alias stands for the step somewhere else, or here
}

// expectedRow names some columns of one row.
type expectedRow struct {
	node  *yaml.Node
	cells []cell
}

// cell is the value that is expected in a column, or in a member of one.
type cell struct {
	name string // with dots between the names of members
	json string
	// written is the cell's own entry. Its value is nil if the cell comes through an alias, or has no key.
	written entry
}

func parseExpectation(from outlet, written placement) (step, error) {
	e := &expectation{placement: written, line: written.key.Line, outlet: from}
	for _, item := range itemsOf(written.value) {
		expected := expectedRow{node: item}
		if resolve(item).Kind == yaml.MappingNode {
			if err := expected.addCells("", item, item.Kind == yaml.AliasNode); err != nil {
				return nil, err
			}
		} else if from != resultOutlet && resolve(item).Value != "" {
			expected.cells = []cell{{name: "reason", json: string(quote(resolve(item).Value))}}
		}
		if len(expected.cells) == 0 {
			return nil, findingAt(item.Line, "a row must name a column, as in {events: 2}; write [] for no rows")
		}
		e.rows = append(e.rows, expected)
	}
	return e, nil
}

// addCells adds a cell for each value in a mapping, and in the mappings inside it.
func (r *expectedRow) addCells(prefix string, mapping *yaml.Node, isAliased bool) error {
	for _, e := range entriesOf(mapping) {
		if err := e.requireValue(); err != nil {
			return err
		}
		if inner := resolve(e.value); inner.Kind == yaml.MappingNode && len(entriesOf(inner)) > 0 {
			if err := r.addCells(prefix+e.name+".", inner, isAliased || e.isMerged || inner != e.value); err != nil {
				return err
			}
			continue
		}

		json, err := appendJSON(nil, e.value)
		if err != nil {
			return err
		}
		next := cell{name: prefix + e.name, json: string(json)}
		if !isAliased && !e.isMerged {
			next.written = e
		}
		r.cells = append(r.cells, next)
	}
	return nil
}

func (r *expectedRow) names() (names []string) {
	for _, c := range r.cells {
		names = append(names, c.name)
	}
	return names
}

// names returns every column that the rows name, in the order in which they first do.
func (e *expectation) names() (names []string) {
	for _, expected := range e.rows {
		for _, c := range expected.cells {
			if !slices.Contains(names, c.name) {
				names = append(names, c.name)
			}
		}
	}
	return names
}

func (e *expectation) run(r *scriptRun) error {
	rows := r.unchecked[e.outlet]
	r.unchecked[e.outlet] = nil
	compare := comparer{times: r.driver.job.TimeFormat.Auto()}
	if e.outlet == resultOutlet {
		compare.declared = r.resultType
	}
	if !e.checkNames(r, rows, compare.declared) {
		return nil
	}

	found := compare.difference(e, rows)
	if len(found.missing) > 0 && e.outlet == resultOutlet {
		found.hint = waitingHint(r.driver)
	}
	if !found.isEmpty() || isBlank(e.value) {
		r.differences = append(r.differences, found)
	}
	return nil
}

// checkNames fails the test for each column that is not known to exist, which would otherwise equal null. It reports
// whether all exist. With no rows, it cannot tell.
func (e *expectation) checkNames(r *scriptRun, rows []row, declared *format.Type) (allExist bool) {
	allExist = true
	for _, name := range e.names() {
		hasColumn := func(candidate row) bool { return lookUp(candidate.json, name) != "" }
		if len(rows) == 0 || isDeclared(declared, name) || slices.ContainsFunc(rows, hasColumn) {
			continue
		}
		first := slices.IndexFunc(e.rows, func(expected expectedRow) bool { return slices.Contains(expected.names(), name) })
		known := allNames(rows[0].json, "")
		advice := suggest.Hint(name, known)
		if name == "rows" || name == "columns" {
			advice = "; list the rows right under " + e.name + ", with their columns' names, as in [{user: a, events: 2}]"
		} else if advice == "" {
			advice = "; the first has " + clip(strings.Join(known, ", "))
		}
		r.fail(e.rows[first].node.Line, "no row has the column %.80q%s", name, advice)
		allExist = false
	}
	return allExist
}

// waitingHint explains why rows may be missing, or returns "".
func waitingHint(d *driver) string {
	if d.waiting() == 0 {
		return ""
	}
	state := "has not started"
	if d.watermark() != operator.NoWatermark {
		state = "is at " + timetext.String(d.watermark())
	}
	return "Results are waiting for the watermark, which " + state + ". The step \"advance: end\" brings them all out."
}

package querytest

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
)

// script is one test: a YAML document.
type script struct {
	line     int
	settings settings
	tables   []entry // the stand-ins for topics
	steps    []step
	stepList *yaml.Node
	wrapper  *yaml.Node // the first key that findWrapper has found, or nil
}

// step is one thing that a script does.
type step interface {
	run(*scriptRun) error
}

// The keys of a script, and of a step. Both may also have labels, which are for the reader.
var (
	scriptKeys = []string{"settings", "query", "query_file", "tables", "steps"}
	stepKeys   = []string{"send", "send_records", "advance", "expect", "expect_rejected", "expect_warnings"}
	labelKeys  = []string{"name", "description"}
)

// normalKey spells a key of ours in one way.
func normalKey(name string) string { return strings.ReplaceAll(strings.ToLower(name), "-", "_") }

func unknownKey(e entry, what string, known []string) error {
	return findingAt(e.key.Line, "%s has no key %.80q, but only %s%s",
		what, e.name, strings.Join(known, ", "), suggest.Hint(e.name, known))
}

func parseScripts(text string) (scripts []*script, err error) {
	roots, err := parseDocuments(text)
	if err != nil {
		return nil, err
	}
	if len(roots) == 0 {
		return nil, errors.New("the file has no test, which is a query and steps")
	}
	for _, root := range roots {
		s, err := parseScript(root)
		if err != nil {
			return nil, err
		}
		scripts = append(scripts, s)
	}
	return scripts, nil
}

func parseScript(root *yaml.Node) (*script, error) {
	if root.Kind != yaml.MappingNode {
		return nil, findingAt(root.Line, "a test is a mapping with the keys %s\n%s",
			strings.Join(scriptKeys, ", "), sampleScript)
	}
	s := &script{line: root.Line}
	for _, e := range entriesOf(root) {
		if err := s.addEntry(e); err != nil {
			return nil, err
		}
	}
	if !slices.ContainsFunc(s.steps, isA[*sendStep]) {
		return nil, findingAt(s.line, "the test sends no event; it needs steps, with send, advance and expect\n%s",
			sampleScript)
	}
	return s, nil
}

func isA[T step](s step) bool {
	_, is := s.(T)
	return is
}

func (s *script) addEntry(e entry) (err error) {
	switch key := normalKey(e.name); {
	case key == "settings":
		entries, err := e.entries()
		return cmp.Or(err, s.settings.add(entries...))
	case key == "query" || key == "query_file":
		return s.settings.add(e)
	case key == "tables":
		s.tables, err = e.entries()
		return err
	case key == "steps":
		return s.addSteps(e)
	case slices.Contains(labelKeys, key):
		_, err = e.text()
		return err
	case strings.HasPrefix(key, "x_"): // a place for anchors
		return nil
	}
	return findingAt(e.key.Line, "%v\n%s", unknownKey(e, "a test", scriptKeys), sampleScript)
}

// sampleScript follows a message about a file that does not have the shape of a test.
const sampleScript = `A test looks like this, and a line of --- starts another:
  query: SELECT user, count(*) AS events FROM clicks GROUP BY user, SESSION(ts, '30m')
  steps:
    - send: [{user: ada, ts: 2026-03-01T10:00:00Z}]
    - advance: 30m
    - expect: [{user: ada, events: 1}]`

// entries returns the entries of the entry's value, which must be a mapping or blank.
func (e entry) entries() ([]entry, error) {
	if resolve(e.value).Kind != yaml.MappingNode && !isBlank(e.value) {
		return nil, findingAt(e.key.Line, "%s takes a mapping, with a line such as NAME: VALUE for each entry", e.name)
	}
	return entriesOf(e.value), nil
}

func (s *script) addSteps(list entry) error {
	s.stepList = list.value
	for _, item := range itemsOf(list.value) {
		if resolve(item).Kind != yaml.MappingNode {
			return findingAt(item.Line, "a step is a key with a colon and a value, such as \"- advance: end\"")
		}
		for _, e := range entriesOf(item) {
			isShared := e.isMerged || hasAlias(list.value) || hasAlias(item)
			if err := s.addStep(e, item, isShared); err != nil {
				return err
			}
		}
	}
	return nil
}

// hasAlias reports whether a node is an alias, or has an anchor for one.
func hasAlias(n *yaml.Node) bool { return n.Kind == yaml.AliasNode || n.Anchor != "" }

func (s *script) addStep(e entry, item *yaml.Node, isShared bool) (err error) {
	var next step
	switch key := normalKey(e.name); {
	case key == "send":
		next, err = parseSend(e)
		s.wrapper = cmp.Or(s.wrapper, findWrapper(e.value))
	case key == "send_records":
		next, err = parseSendRecords(e)
	case key == "advance":
		next, err = parseAdvance(e)
	case slices.Contains(outletKeys[:], key):
		written := placement{entry: e, isInFlow: item.Style&yaml.FlowStyle != 0, isShared: isShared}
		next, err = parseExpectation(outlet(slices.Index(outletKeys[:], key)), written)
	case slices.Contains(labelKeys, key):
		_, err = e.text()
		return err
	default:
		return unknownKey(e, "a step", stepKeys)
	}
	s.steps = append(s.steps, next)
	return err
}

package querytest

import (
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// maxAliasedBytes bounds what aliases may add to a document, since each can double it.
const maxAliasedBytes = 16 << 20

// parseDocuments returns the root of each YAML document that is not empty. The roots have no cycle, no repeated key
// and no tag that would be ignored.
func parseDocuments(text string) (roots []*yaml.Node, err error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	checker := nodeChecker{sizes: map[*yaml.Node]int{}}
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return roots, nil
		}
		if err != nil {
			return nil, explainSyntax(err)
		}
		root := document.Content[0]
		if _, err := checker.check(root); err != nil {
			return nil, err
		}
		if !isBlank(root) {
			roots = append(roots, root)
		}
	}
}

func explainSyntax(err error) error {
	problem := strings.TrimPrefix(err.Error(), "yaml: ")
	line := 0
	if place, rest, hasPlace := strings.Cut(problem, ": "); hasPlace && strings.HasPrefix(place, "line ") {
		line, _ = strconv.Atoi(strings.TrimPrefix(place, "line "))
		problem = rest
	}
	return findingAt(line, "this is not YAML, here or a little below: %s\n"+
		"Indent with spaces, and put quotes around text that has any of , : ? # [ ] { } or starts with a sign.", problem)
}

// nodeChecker looks at each node of a file once.
type nodeChecker struct {
	sizes        map[*yaml.Node]int // of the anchored nodes that have been checked
	aliasedBytes int
}

// check returns about the size of a node as JSON.
func (c *nodeChecker) check(n *yaml.Node) (size int, err error) {
	if n.Kind == yaml.AliasNode {
		size, isComplete := c.sizes[n.Alias]
		if !isComplete {
			return 0, findingAt(n.Line, "the alias *%s is inside its own anchor", n.Value)
		}
		c.aliasedBytes += size
		if c.aliasedBytes > maxAliasedBytes {
			return 0, findingAt(n.Line, "the aliases stand for more than %d MiB; send a file instead", maxAliasedBytes>>20)
		}
		return size, nil
	}
	if n.Style&yaml.TaggedStyle != 0 && n.Tag != "!!str" {
		return 0, findingAt(n.Line, "the tag %s means nothing here; put quotes around text that starts with !", n.Tag)
	}

	size = len(n.Value) + len(`"",`)
	for _, child := range n.Content {
		childSize, err := c.check(child)
		if err != nil {
			return 0, err
		}
		size += childSize
	}
	if n.Anchor != "" {
		c.sizes[n] = size
	}
	if n.Kind == yaml.MappingNode {
		return size, checkKeys(n)
	}
	return size, nil
}

func checkKeys(mapping *yaml.Node) error {
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		line := mapping.Content[i].Line
		key := resolve(mapping.Content[i])
		if key.Kind != yaml.ScalarNode {
			return findingAt(line, "a key must be text; put quotes around a value that starts with { or [")
		}
		if first, isRepeated := lines[key.Value]; isRepeated {
			return findingAt(line, "the key %.80q is on line %d already; each step or row of a list starts with -",
				key.Value, first)
		}
		lines[key.Value] = line

		for _, merged := range mergedBy(key, mapping.Content[i+1]) {
			if resolve(merged).Kind != yaml.MappingNode {
				return findingAt(line, "<< takes the alias of a mapping, or a list of those")
			}
		}
	}
	return nil
}

// resolve returns the node that an alias stands for, or any other node as it is.
func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

// isBlank reports whether nothing at all is written for a value.
func isBlank(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.Style == 0 && n.Value == "" }

// itemsOf returns the items of a list. A single value stands for a list of itself.
func itemsOf(n *yaml.Node) []*yaml.Node {
	switch {
	case resolve(n).Kind == yaml.SequenceNode:
		return resolve(n).Content
	case isBlank(n):
		return nil
	}
	return []*yaml.Node{n}
}

// entry is a key of a mapping, with its value.
type entry struct {
	name       string
	key, value *yaml.Node
	isMerged   bool // it comes from another mapping, through <<
}

func isMergeKey(key *yaml.Node) bool { return key.Tag == "!!merge" }

func mergedBy(key, value *yaml.Node) []*yaml.Node {
	if !isMergeKey(key) {
		return nil
	}
	return itemsOf(value)
}

// entriesOf returns a mapping's entries in the order in which they are written, with those that it merges.
func entriesOf(mapping *yaml.Node) (entries []entry) {
	content := resolve(mapping).Content
	isTaken := map[string]bool{}
	for i := 0; i < len(content); i += 2 {
		isTaken[resolve(content[i]).Value] = true
	}

	for i := 0; i < len(content); i += 2 {
		key := content[i]
		if !isMergeKey(key) {
			entries = append(entries, entry{name: resolve(key).Value, key: key, value: content[i+1]})
		}
		for _, merged := range mergedBy(key, content[i+1]) {
			for _, e := range entriesOf(merged) {
				if !isTaken[e.name] {
					isTaken[e.name] = true
					e.isMerged = true
					entries = append(entries, e)
				}
			}
		}
	}
	return entries
}

// text returns the entry's value as it is written, which must be a single value.
func (e entry) text() (string, error) {
	n := resolve(e.value)
	if n.Kind != yaml.ScalarNode || n.Value == "" {
		return "", findingAt(e.key.Line, "%s needs one value", e.name)
	}
	return n.Value, nil
}

// requireValue refuses a key with nothing after it, which is what YAML makes of several typing mistakes.
func (e entry) requireValue() error {
	if isBlank(resolve(e.value)) {
		return findingAt(e.key.Line, "%.80q has no value; put a space after the colon, put quotes around text that "+
			"has a comma or starts with # or &, or write null", e.name)
	}
	return nil
}

// appendJSON appends a node as compact JSON.
func appendJSON(dst []byte, n *yaml.Node) (_ []byte, err error) {
	n = resolve(n)
	switch n.Kind {
	case yaml.MappingNode:
		dst = append(dst, '{')
		for _, e := range entriesOf(n) {
			if err := e.requireValue(); err != nil {
				return nil, err
			}
			dst = append(value.AppendQuoted(format.Separate(dst), e.name), ':')
			dst, err = appendJSON(dst, e.value)
			if err != nil {
				return nil, err
			}
		}
		return append(dst, '}'), nil
	case yaml.SequenceNode:
		dst = append(dst, '[')
		for _, item := range n.Content {
			dst, err = appendJSON(format.Separate(dst), item)
			if err != nil {
				return nil, err
			}
		}
		return append(dst, ']'), nil
	}

	if isBlank(n) {
		return nil, findingAt(n.Line, "a value is missing; put quotes around text that starts with # or &, or write null")
	}
	if literal, isLiteral := literalOf(n.Value); isLiteral && n.Style == 0 {
		return append(dst, literal...), nil
	}
	return value.AppendQuoted(dst, n.Value), nil
}

var jsonNumber = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
})

// literalOf returns the JSON of a word without quotes, unless that word is text. Only what JSON calls a number is one,
// and it keeps its digits. So 007, 0x1F, no and a timestamp all stay as they are written.
func literalOf(word string) (json string, isLiteral bool) {
	switch word {
	case "null", "Null", "NULL", "~":
		return format.Null, true
	case "true", "True", "TRUE", "false", "False", "FALSE":
		return strings.ToLower(word), true
	}
	return word, jsonNumber().MatchString(word)
}

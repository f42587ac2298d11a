package avro

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
)

// Parse parses a schema, after those that define the types which it refers to.
//
// It checks only what decides how data is read. Registries and files hold schemas
// with wrong defaults, invalid logical types and types that are defined again, all
// of which a validating parser refuses. A name means its latest definition so far.
func Parse(text string, references ...string) (*Schema, error) {
	defined := named{}
	for _, reference := range references {
		if _, err := defined.parse(reference); err != nil {
			return nil, fmt.Errorf("in a schema that it refers to: %w", err)
		}
	}
	root, err := defined.parse(text)
	if err != nil {
		return nil, err
	}
	return &Schema{root, defined}, nil
}

// named has the types that are defined so far, by their full names.
type named map[string]*node

// Java allows comments in a schema.
var stringOrComment = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|//[^\n]*|/\*.*?(?:\*/|$)`)

func (defined named) parse(text string) (*node, error) {
	plain := stringOrComment.ReplaceAllStringFunc(text, func(found string) string {
		if found[0] == '"' {
			return found
		}
		return " " + strings.Repeat("\n", strings.Count(found, "\n"))
	})
	var tree any
	data := []byte(plain)
	if err := json.Unmarshal(data, &tree); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			err = fmt.Errorf("line %d: %w", 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
		}
		return nil, err
	}
	return scope{defined: defined}.convert(tree)
}

// scope is where a type stands.
type scope struct {
	defined                  named
	namespace, record, field string
}

func (s scope) errorf(what string, args ...any) error {
	if s.record != "" {
		return fmt.Errorf("in %s.%.80s: %s", s.record, s.field, fmt.Sprintf(what, args...))
	}
	return fmt.Errorf(what, args...)
}

// attributes are those of a type or a field.
type attributes map[string]any

func (a attributes) text(name string) string {
	text, _ := a[name].(string)
	return text
}

func (a attributes) texts(name string) (texts []string, ok bool) {
	list, ok := a[name].([]any)
	for _, each := range list {
		text, isText := each.(string)
		if !isText {
			return nil, false
		}
		texts = append(texts, text)
	}
	return texts, ok
}

// count returns a whole number, or a negative one if the attribute is none.
func (a attributes) count(name string) int {
	if x, ok := a[name].(float64); ok && x == math.Trunc(x) && x >= 0 && x <= math.MaxInt32 {
		return int(x)
	}
	return -1
}

var primitives = map[string]kind{
	"null": nullKind, "boolean": booleanKind, "int": longKind, "long": longKind, "float": floatKind, "double": doubleKind,
	"bytes": bytesKind, "string": stringKind,
}

func (s scope) convert(tree any) (*node, error) {
	switch tree := tree.(type) {
	case string:
		if k, ok := primitives[tree]; ok {
			return &node{kind: k}, nil
		}
		if n := cmp.Or(s.defined[fullName(s.namespace, tree)], s.defined[tree]); n != nil {
			return n, nil
		}
		return nil, s.errorf("the type %.80q is not defined", tree)
	case []any:
		return s.container(unionKind, tree...)
	case map[string]any:
		return s.described(tree)
	case nil:
		return nil, s.errorf("a type is missing, or is null with no quotes")
	}
	return nil, s.errorf("%v is no type", tree)
}

func (s scope) container(k kind, parts ...any) (*node, error) {
	n := &node{kind: k}
	for _, tree := range parts {
		part, err := s.convert(tree)
		if err != nil {
			return nil, err
		}
		if k == unionKind && part.kind == unionKind {
			return nil, s.errorf("a union is directly inside another")
		}
		n.parts = append(n.parts, part)
	}
	return n, nil
}

func (s scope) described(a attributes) (*node, error) {
	switch name := a.text("type"); name {
	case "array":
		return s.container(arrayKind, a["items"])
	case "map":
		return s.container(mapKind, a["values"])
	case "record", "error":
		return s.define(&node{kind: recordKind}, a)
	case "enum":
		return s.define(&node{kind: enumKind}, a)
	case "fixed":
		return s.define(&node{kind: fixedKind}, a)
	case "int", "long", "bytes":
		n := &node{kind: primitives[name]}
		n.setLogical(a)
		return n, nil
	}
	return s.convert(a["type"])
}

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

// define completes a type that has a name.
func (s scope) define(n *node, a attributes) (*node, error) {
	const longestName = 1024
	namespace, ok := a["namespace"].(string)
	if !ok {
		namespace = s.namespace
	}
	name := fullName(namespace, a.text("name"))
	if a.text("name") == "" || len(name) > longestName {
		return nil, s.errorf("this %s has no name, or one of over %d bytes", a.text("type"), longestName)
	}
	s.defined[name] = n
	switch n.kind {
	case enumKind:
		n.symbols, ok = a.texts("symbols")
		if !ok {
			return nil, s.errorf("%s has no list of symbols", name)
		}
	case fixedKind:
		n.size = a.count("size")
		if n.size < 0 {
			return nil, s.errorf("%s has no size in bytes", name)
		}
		n.setLogical(a)
	default:
		return n, s.addFields(n, name, a)
	}
	return n, nil
}

func (s scope) addFields(n *node, record string, a attributes) error {
	fields, ok := a["fields"].([]any)
	if !ok {
		return s.errorf("%s has no list of fields", record)
	}
	inner := scope{defined: s.defined, namespace: record[:max(0, strings.LastIndexByte(record, '.'))], record: record, field: ""}
	taken := map[string]bool{}
	for _, each := range fields {
		var f attributes
		f, _ = each.(map[string]any)
		inner.field = f.text("name")
		if inner.field == "" {
			return s.errorf("a field of %s has no name", record)
		} else if taken[inner.field] {
			return s.errorf("%s has two fields named %.80q", record, inner.field)
		}
		part, err := inner.convert(f["type"])
		if err != nil {
			return err
		}
		aliases, _ := f.texts("aliases")
		n.addField(part, inner.field, aliases...)
		taken[inner.field] = true
	}
	// An alias counts only where no field has that name, and for the first field that claims it.
	for i := range n.fields {
		n.fields[i].aliases = slices.DeleteFunc(n.fields[i].aliases, func(alias string) bool {
			was := taken[alias]
			taken[alias] = true
			return was
		})
	}
	return nil
}

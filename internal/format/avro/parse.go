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

// Parse parses a schema. The references are the schemas that define the types it refers to, and are parsed first.
//
// Parse checks only what decides how data is read. Registries and files hold schemas with wrong defaults, invalid
// logical types and types that are defined again, all of which a validating parser refuses. A name means its latest
// definition so far.
func Parse(text string, references ...string) (*Schema, error) {
	defined := definitions{}
	for _, reference := range references {
		if _, err := defined.parse(reference); err != nil {
			return nil, fmt.Errorf("in a schema that it refers to: %w", err)
		}
	}
	root, err := defined.parse(text)
	if err != nil {
		return nil, err
	}
	return &Schema{root: root, defined: defined}, nil
}

// definitions holds the types that are defined so far, by their full names.
type definitions map[string]*node

var stringOrComment = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|//[^\n]*|/\*.*?(?:\*/|$)`)

// withoutComments blanks the comments that Java allows in a schema, and keeps the line numbers.
func withoutComments(text string) string {
	return stringOrComment.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return " " + strings.Repeat("\n", strings.Count(match, "\n"))
	})
}

// parse returns a schema's root, and adds the types that the schema defines.
func (d definitions) parse(text string) (*node, error) {
	data := []byte(withoutComments(text))
	var tree any
	if err := json.Unmarshal(data, &tree); err != nil {
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			line := 1 + bytes.Count(data[:syntax.Offset], []byte("\n"))
			return nil, fmt.Errorf("line %d: %w", line, err)
		}
		return nil, err
	}
	return scope{defined: d}.convert(tree)
}

// scope is the place of a type in its schema. The record and the field are empty at the top level.
type scope struct {
	defined                  definitions
	namespace, record, field string
}

func (s scope) errorf(what string, args ...any) error {
	if s.record != "" {
		return fmt.Errorf("in %s.%.80s: %s", s.record, s.field, fmt.Sprintf(what, args...))
	}
	return fmt.Errorf(what, args...)
}

// attributes is the JSON object that describes a type or a field.
type attributes map[string]any

func (a attributes) text(name string) string {
	text, _ := a[name].(string)
	return text
}

// texts returns an attribute that is a list of strings, or reports false if the attribute is anything else.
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

// count returns an attribute that is a whole number from 0 to math.MaxInt32, or -1 if the attribute is anything else.
func (a attributes) count(name string) int {
	x, isNumber := a[name].(float64)
	if !isNumber || x != math.Trunc(x) || x < 0 || x > math.MaxInt32 {
		return -1
	}
	return int(x)
}

var primitives = map[string]kind{
	"null":    nullKind,
	"boolean": booleanKind,
	"int":     longKind,
	"long":    longKind,
	"float":   floatKind,
	"double":  doubleKind,
	"bytes":   bytesKind,
	"string":  stringKind,
}

// convert returns the type that some decoded JSON describes.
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
		return s.convertChildren(unionKind, tree...)
	case map[string]any:
		return s.convertObject(tree)
	case nil:
		return nil, s.errorf("a type is missing, or is null with no quotes")
	}
	return nil, s.errorf("%v is no type", tree)
}

// convertChildren returns a union, an array or a map of the given types.
func (s scope) convertChildren(k kind, trees ...any) (*node, error) {
	n := &node{kind: k}
	for _, tree := range trees {
		child, err := s.convert(tree)
		if err != nil {
			return nil, err
		}
		if k == unionKind && child.kind == unionKind {
			return nil, s.errorf("a union is directly inside another")
		}
		n.children = append(n.children, child)
	}
	return n, nil
}

func (s scope) convertObject(a attributes) (*node, error) {
	switch name := a.text("type"); name {
	case "array":
		return s.convertChildren(arrayKind, a["items"])
	case "map":
		return s.convertChildren(mapKind, a["values"])
	case "record", "error":
		return s.define(&node{kind: recordKind}, a)
	case "enum":
		return s.define(&node{kind: enumKind}, a)
	case "fixed":
		return s.define(&node{kind: fixedKind}, a)
	case "int", "long", "bytes":
		n := &node{kind: primitives[name]}
		n.setLogicalType(a)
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

// define completes a type that has a name. The name is defined first, so that a record can contain itself.
func (s scope) define(n *node, a attributes) (*node, error) {
	const maxNameBytes = 1024
	namespace, ok := a["namespace"].(string)
	if !ok {
		namespace = s.namespace
	}
	name := fullName(namespace, a.text("name"))
	if a.text("name") == "" || len(name) > maxNameBytes {
		return nil, s.errorf("this %s has no name, or one of over %d bytes", a.text("type"), maxNameBytes)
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
		n.setLogicalType(a)
	default:
		return n, s.addFields(n, name, a)
	}
	return n, nil
}

func (s scope) addFields(n *node, recordName string, a attributes) error {
	fields, ok := a["fields"].([]any)
	if !ok {
		return s.errorf("%s has no list of fields", recordName)
	}
	inner := scope{
		defined:   s.defined,
		namespace: recordName[:max(0, strings.LastIndexByte(recordName, '.'))],
		record:    recordName,
	}

	taken := map[string]bool{}
	for _, tree := range fields {
		var f attributes
		f, _ = tree.(map[string]any)
		inner.field = f.text("name")
		if inner.field == "" {
			return s.errorf("a field of %s has no name", recordName)
		}
		if taken[inner.field] {
			return s.errorf("%s has two fields named %.80q", recordName, inner.field)
		}
		taken[inner.field] = true

		fieldType, err := inner.convert(f["type"])
		if err != nil {
			return err
		}
		aliases, _ := f.texts("aliases")
		n.addField(fieldType, inner.field, aliases...)
	}

	// An alias counts only if no field has that name, and only for the first field that claims it.
	for i := range n.fields {
		n.fields[i].aliases = slices.DeleteFunc(n.fields[i].aliases, func(alias string) bool {
			wasTaken := taken[alias]
			taken[alias] = true
			return wasTaken
		})
	}
	return nil
}

// Package avro reads and writes Avro's binary encoding, and reads its container files.
//
// The reader is our own, so that it can skip what the query does not name and need build no Go values. It validates
// the whole datum, and bounds its work by the datum's length whatever counts the datum claims. A Schema is immutable
// and may be shared; a reader or a Container may not be used concurrently.
package avro

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// kind is the class of an Avro type. The scalars come first, then unions, then objects and arrays.
type kind uint8

const (
	nullKind kind = iota
	booleanKind
	longKind // also an int
	floatKind
	doubleKind
	bytesKind
	unsizedKind // bytes that are the whole datum, and have no length before them
	stringKind
	fixedKind
	enumKind
	unionKind
	recordKind
	arrayKind
	mapKind
)

// isComposite reports whether a value of the kind reads as an object or an array.
func (k kind) isComposite() bool { return k >= recordKind }

// node is an Avro type. Named types may refer to themselves, so nodes can form cycles.
type node struct {
	kind    kind
	logical logicalType
	size    int      // a fixed's length in bytes
	scale   int      // a decimal's digits after the point
	symbols []string // an enum's symbols
	fields  []field  // a record's fields
	// emptyFields counts the record's fields that have no bytes of their own.
	emptyFields int
	// children holds a union's branches, or the one type of an array's or a map's items.
	children []*node
}

type field struct {
	*node
	name    string
	aliases []string
	label   string // the quoted name and colon, for JSON
}

func (n *node) addField(fieldType *node, name string, aliases ...string) {
	n.fields = append(n.fields, field{
		node:    fieldType,
		name:    name,
		aliases: aliases,
		label:   string(value.AppendQuoted(nil, name)) + ":",
	})
	isEmptyFixed := fieldType.kind == fixedKind && fieldType.size == 0
	if fieldType.kind == nullKind || fieldType.kind == recordKind || isEmptyFixed {
		n.emptyFields++
	}
}

// Schema is a parsed schema. It implements format.Schema.
type Schema struct {
	root    *node
	defined definitions
}

// Named returns one of the types that the schema defines, given its name with or without the namespace.
func (s *Schema) Named(name string) (*Schema, error) {
	if n := s.defined[name]; n != nil {
		return &Schema{root: n}, nil
	}

	names := slices.Sorted(maps.Keys(s.defined))
	var matches []string
	for _, full := range names {
		if strings.HasSuffix(full, "."+name) {
			matches = append(matches, full)
		}
	}
	switch len(matches) {
	case 0:
		return nil, fmt.Errorf("it has no type %.80q, only %.400s", name, strings.Join(names, ", "))
	case 1:
		return &Schema{root: s.defined[matches[0]]}, nil
	default:
		return nil, fmt.Errorf("the type %.80q could be any of %.400s", name, strings.Join(matches, ", "))
	}
}

var unsizedSchema = &Schema{root: &node{kind: unsizedKind}}

// Choose is the function for format.Registered. It returns the schema itself, unless the schema is plain bytes:
// after the registry's prefix, serializers write those with no length.
func (s *Schema) Choose(data []byte) (schema format.Schema, rest []byte, err error) {
	if s.root.kind == bytesKind && s.root.logical == noLogicalType {
		return unsizedSchema, data, nil
	}
	return s, data, nil
}

// asObject returns the root if it reads as an object. Otherwise it returns a record that has the root as its only
// field, since Avro writes both in the same way.
func (s *Schema) asObject() *node {
	branches := []*node{s.root}
	if s.root.kind == unionKind {
		branches = s.root.children
	}
	isObject := func(n *node) bool { return n.kind == recordKind || n.kind == mapKind }
	isOther := func(n *node) bool { return !isObject(n) && n.kind != nullKind }
	if slices.ContainsFunc(branches, isObject) && !slices.ContainsFunc(branches, isOther) {
		return s.root
	}

	wrapper := &node{kind: recordKind}
	wrapper.addField(s.root, format.ValueField)
	return wrapper
}

// Type implements format.Schema.
func (s *Schema) Type() *format.Type { return s.root.typeOf(map[*node]*format.Type{}) }

// typeOf returns nil, the unknown type, for a map, a union of several types, and a type inside itself.
func (n *node) typeOf(visited map[*node]*format.Type) *format.Type {
	t, isVisited := visited[n]
	if isVisited {
		return t
	}

	visited[n] = nil
	switch {
	case n.logical == decimal || n.logical == bigDecimal:
		t = format.DecimalType
	case n.logical != noLogicalType:
		t = format.TypeOf(n.logical.valueKind())
	case n.kind == recordKind:
		t = format.ObjectOf()
		for _, f := range n.fields {
			t.Members = append(t.Members, format.Member{Name: f.name, Type: f.typeOf(visited), Aliases: f.aliases})
		}
	case n.kind == arrayKind:
		t = format.ArrayOf(n.children[0].typeOf(visited))
	case n.kind == unionKind:
		if branch := n.soleBranch(); branch != nil {
			t = branch.typeOf(visited)
		}
	case n.kind != mapKind:
		t = format.TypeOf(scalarKinds[n.kind])
	}
	visited[n] = t
	return t
}

// soleBranch returns a union's only branch, or its only branch besides null. It returns nil for any other union.
func (n *node) soleBranch() *node {
	switch {
	case len(n.children) == 1:
		return n.children[0]
	case len(n.children) != 2:
		return nil
	case n.children[1].kind == nullKind:
		return n.children[0]
	case n.children[0].kind == nullKind:
		return n.children[1]
	}
	return nil
}

var scalarKinds = [...]value.Kind{
	nullKind:    value.KindNull,
	booleanKind: value.KindBool,
	longKind:    value.KindInt,
	floatKind:   value.KindFloat,
	doubleKind:  value.KindFloat,
	bytesKind:   value.KindString,
	unsizedKind: value.KindString,
	stringKind:  value.KindString,
	fixedKind:   value.KindString,
	enumKind:    value.KindString,
}

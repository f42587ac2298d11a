// Package avro reads and writes Avro's binary encoding.
//
// Reading is ours, so that it steps over what the query does not name, and
// builds no Go values.
package avro

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

type kind uint8

const (
	nullKind kind = iota
	booleanKind
	longKind // an int too
	floatKind
	doubleKind
	bytesKind
	unsizedKind // bytes that are the whole datum, and have no length
	stringKind
	fixedKind
	enumKind
	unionKind
	// The kinds from here on are objects and arrays.
	recordKind
	arrayKind
	mapKind
)

// node is a type. Named ones may refer to themselves.
type node struct {
	kind    kind
	logical logical
	size    int      // of a fixed
	scale   int      // of a decimal
	symbols []string // of an enum
	fields  []field  // of a record
	hollow  int      // how many of those have no bytes of their own
	parts   []*node  // a union's branches, or the one type of an array's or a map's items
}

type field struct {
	*node
	name    string
	aliases []string
	label   string // as JSON writes it before the value
}

func (n *node) addField(part *node, name string, aliases ...string) {
	n.fields = append(n.fields, field{node: part, name: name, aliases: aliases, label: string(value.AppendQuoted(nil, name)) + ":"})
	if part.kind == nullKind || part.kind == recordKind || part.kind == fixedKind && part.size == 0 {
		n.hollow++
	}
}

// Schema is a parsed schema. It implements format.Schema.
type Schema struct {
	root    *node
	defined named
}

// Named returns one of the types that the schema defines, by its name with or without the namespace.
func (s *Schema) Named(name string) (*Schema, error) {
	if n := s.defined[name]; n != nil {
		return &Schema{root: n}, nil
	}
	names := slices.Sorted(maps.Keys(s.defined))
	switch like := slices.DeleteFunc(slices.Clone(names), func(full string) bool { return !strings.HasSuffix(full, "."+name) }); len(like) {
	case 0:
		return nil, fmt.Errorf("it has no type %.80q, only %.400s", name, strings.Join(names, ", "))
	case 1:
		return &Schema{root: s.defined[like[0]]}, nil
	default:
		return nil, fmt.Errorf("the type %.80q could be any of %.400s", name, strings.Join(like, ", "))
	}
}

var unsized = &Schema{root: &node{kind: unsizedKind}}

// Choose serves as format.Registered's. After the registry's prefix, serializers
// write a datum of the type bytes with no length.
func (s *Schema) Choose(data []byte) (schema format.Schema, rest []byte, err error) {
	if s.root.kind == bytesKind && s.root.logical == plain {
		return unsized, data, nil
	}
	return s, data, nil
}

// asObject returns the root, or else a record of one field, which is written the same way.
func (s *Schema) asObject() *node {
	branches := []*node{s.root}
	if s.root.kind == unionKind {
		branches = s.root.parts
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

// typeOf leaves unknown a map, a union of several types, and a type inside itself.
func (n *node) typeOf(known map[*node]*format.Type) *format.Type {
	t, visited := known[n]
	if visited {
		return t
	}
	known[n] = nil
	switch {
	case n.logical == decimal || n.logical == bigDecimal:
		t = format.DecimalType
	case n.logical != plain:
		t = format.TypeOf(n.logical.kind())
	case n.kind == recordKind:
		t = format.ObjectOf()
		for _, f := range n.fields {
			t.Members = append(t.Members, format.Member{Name: f.name, Type: f.typeOf(known), Aliases: f.aliases})
		}
	case n.kind == arrayKind:
		t = format.ArrayOf(n.parts[0].typeOf(known))
	case n.kind == unionKind && len(n.parts) == 2 && n.parts[1].kind == nullKind:
		t = n.parts[0].typeOf(known)
	case n.kind == unionKind && (len(n.parts) == 1 || len(n.parts) == 2 && n.parts[0].kind == nullKind):
		t = n.parts[len(n.parts)-1].typeOf(known)
	case n.kind < unionKind:
		t = format.TypeOf(scalarKinds[n.kind])
	}
	known[n] = t
	return t
}

var scalarKinds = [...]value.Kind{
	booleanKind: value.KindBool, longKind: value.KindInt, floatKind: value.KindFloat, doubleKind: value.KindFloat,
	bytesKind: value.KindString, unsizedKind: value.KindString,
	stringKind: value.KindString, fixedKind: value.KindString, enumKind: value.KindString,
}

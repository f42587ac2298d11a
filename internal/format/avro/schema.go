// Package avro reads and writes Avro's binary encoding.
//
// A library parses schemas. Reading is ours, so that it steps over what the
// query does not name, and builds no Go values.
package avro

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/avro"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/value"
)

type kind uint8

const (
	nullKind kind = iota
	booleanKind
	longKind // an int too
	floatKind
	doubleKind
	bytesKind
	stringKind
	fixedKind
	enumKind
	unionKind
	// The kinds from here on are objects and arrays.
	recordKind
	arrayKind
	mapKind
)

var kinds = map[string]kind{
	"null": nullKind, "boolean": booleanKind, "int": longKind, "long": longKind, "float": floatKind, "double": doubleKind,
	"bytes": bytesKind, "string": stringKind, "fixed": fixedKind, "enum": enumKind, "union": unionKind,
	"record": recordKind, "error": recordKind, "array": arrayKind, "map": mapKind,
}

// node is a type. Named ones may refer to themselves.
type node struct {
	kind    kind
	logical logical
	size    int      // of a fixed
	scale   int      // of a decimal
	symbols []string // of an enum
	fields  []field  // of a record
	parts   []*node  // a union's branches, or the one type of an array's or a map's items
}

type field struct {
	*node
	names []string // its own, then its aliases
	label string   // as JSON writes it before the value
}

// Schema is a parsed schema. It implements format.Schema.
type Schema struct {
	root    *node
	defined named
}

// Parse parses a schema, after those that define the types which it refers to.
func Parse(text string, references ...string) (*Schema, error) {
	var cache avro.SchemaCache
	var parsed *avro.Schema
	for _, each := range append(references, text) {
		var err error
		if parsed, err = cache.Parse(each, avro.WithLaxNames(nil)); err != nil {
			return nil, err
		}
	}
	defined := named{}
	return &Schema{defined.convert(parsed.Root(), ""), defined}, nil
}

// Named returns one of the types that the schema defines, by its name with or without the namespace.
func (s *Schema) Named(name string) (*Schema, error) {
	names := slices.Sorted(maps.Keys(s.defined))
	for _, full := range append([]string{name}, names...) {
		if n := s.defined[full]; n != nil && strings.HasSuffix("."+full, "."+name) {
			return &Schema{root: n}, nil
		}
	}
	return nil, fmt.Errorf("it has no type %.80q, only %.400s", name, strings.Join(names, ", "))
}

// named has the types that are defined so far, by their full names.
type named map[string]*node

func fullName(namespace, name string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return strings.TrimPrefix(name, ".")
	}
	return namespace + "." + name
}

func (defined named) convert(s *avro.SchemaNode, namespace string) *node {
	k, builtIn := kinds[s.Type]
	isNamed := k == recordKind || k == enumKind || k == fixedKind
	if !builtIn || isNamed && s.Name == "" || k == unionKind && s.Branches == nil || k == arrayKind && s.Items == nil || k == mapKind && s.Values == nil {
		for _, name := range []string{fullName(namespace, s.Type), s.Type} {
			if n := defined[name]; n != nil {
				return n
			}
		}
		return &node{kind: unionKind} // of nothing; the library has resolved every name
	}
	n := &node{kind: k, size: s.Size, scale: s.Scale, symbols: s.Symbols}
	if s.OkLogicalType() || s.LogicalType == "big-decimal" && k == bytesKind {
		n.logical = logicals[s.LogicalType]
	}
	if isNamed {
		name := fullName(s.Namespace, s.Name)
		defined[name], namespace = n, name[:max(0, strings.LastIndexByte(name, '.'))]
	}
	switch k {
	case recordKind:
		for _, f := range s.Fields {
			n.fields = append(n.fields, newField(defined.convert(&f.Type, namespace), f.Name, f.Aliases...))
		}
	case unionKind:
		for i := range s.Branches {
			n.parts = append(n.parts, defined.convert(&s.Branches[i], namespace))
		}
	case arrayKind:
		n.parts = []*node{defined.convert(s.Items, namespace)}
	case mapKind:
		n.parts = []*node{defined.convert(s.Values, namespace)}
	}
	return n
}

func newField(n *node, name string, aliases ...string) field {
	return field{n, append([]string{name}, aliases...), string(value.AppendQuoted(nil, name)) + ":"}
}

// asObject returns the root, or else a record of one field, which is written the same way.
func (s *Schema) asObject() *node {
	branches := []*node{s.root}
	if s.root.kind == unionKind {
		branches = s.root.parts
	}
	for _, n := range branches {
		if n.kind != recordKind && n.kind != mapKind && n.kind != nullKind {
			return &node{kind: recordKind, fields: []field{newField(s.root, format.ValueField)}}
		}
	}
	return s.root
}

// Type implements format.Schema.
func (s *Schema) Type() *format.Type { return s.root.typeOf(map[*node]*format.Type{}) }

// typeOf leaves unknown a map, a union of several types, and a type inside itself.
func (n *node) typeOf(known map[*node]*format.Type) *format.Type {
	t, visited := known[n]
	if visited {
		return t
	}
	switch known[n] = nil; {
	case n.logical != plain:
		t = format.TypeOf(n.logical.kind())
	case n.kind == recordKind:
		t = format.ObjectOf()
		for _, f := range n.fields {
			t.Members = append(t.Members, format.Member{Name: f.names[0], Type: f.typeOf(known)})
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
	bytesKind: value.KindString, stringKind: value.KindString, fixedKind: value.KindString, enumKind: value.KindString,
}

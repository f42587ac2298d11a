package parquet

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

type nodeKind uint8

const (
	leafKind    nodeKind = iota
	structKind           // its children are its members
	listKind             // its one child is the element
	mapKind              // its two children are the key and the value
	variantKind          // Parquet's binary form of JSON, which cannot be read
)

// node is a part of a file's schema, without the groups that only wrap the elements of a list or a map.
type node struct {
	kind     nodeKind
	name     string
	children []*node
	column   int // of a leaf, its index in the file

	defined int16 // the least definition level at which the node is not NULL
	// In a list or a map, filled is the least definition level at which there is an element, and repeated is the
	// repetition level of every element but the first.
	filled   int16
	repeated int16

	cursors []*cursor // of every leaf at or below the node, in a tree that withCursors has returned
}

// levels are those of a place in the schema.
type levels struct {
	definition int16
	repetition int16
	depth      int
}

// enter returns the levels inside a field.
func (l levels) enter(field schema.Node) levels {
	l.depth++
	if field.RepetitionType() != parquet.Repetitions.Required {
		l.definition++
	}
	if isRepeated(field) {
		l.repetition++
	}
	return l
}

func isRepeated(field schema.Node) bool {
	return field.RepetitionType() == parquet.Repetitions.Repeated
}

// treeBuilder numbers the leaves in the order of the schema.
type treeBuilder struct {
	leaves int
	err    error
}

func newTree(columns *schema.Schema) (*node, error) {
	var b treeBuilder
	root := b.plain(columns.Root(), levels{})
	return root, b.err
}

// field returns the node of a field, given the levels around it. A repeated field is a list of itself.
func (b *treeBuilder) field(field schema.Node, around levels) *node {
	inside := around.enter(field)
	if isRepeated(field) {
		return newCollection(listKind, field.Name(), around, inside, b.content(field, inside))
	}
	return b.content(field, inside)
}

func newCollection(kind nodeKind, name string, outer, inner levels, children ...*node) *node {
	return &node{
		kind:     kind,
		name:     name,
		children: children,
		defined:  outer.definition,
		filled:   inner.definition,
		repeated: inner.repetition,
	}
}

// content returns the node of one value of a field, given the levels inside the field.
func (b *treeBuilder) content(field schema.Node, at levels) *node {
	group, isGroup := field.(*schema.GroupNode)
	if !isGroup || group.NumFields() != 1 || !isRepeated(group.Field(0)) {
		return b.plain(field, at)
	}
	switch field.LogicalType().(type) {
	case schema.ListLogicalType, schema.MapLogicalType:
		return b.collection(group, at)
	}
	return b.plain(field, at)
}

// collection returns the node of a group that is marked as a list or a map. It follows the format's rules for the
// lists of older writers, in which the repeated field is the element itself.
func (b *treeBuilder) collection(group *schema.GroupNode, at levels) *node {
	repeated := group.Field(0)
	inner := at.enter(repeated)
	wrapper, isGroup := repeated.(*schema.GroupNode)
	_, isMap := group.LogicalType().(schema.MapLogicalType)
	isNamedAsElement := repeated.Name() == "array" || repeated.Name() == group.Name()+"_tuple"

	switch {
	case isGroup && isMap && wrapper.NumFields() == 2:
		key := b.field(wrapper.Field(0), inner)
		return newCollection(mapKind, group.Name(), at, inner, key, b.field(wrapper.Field(1), inner))
	case isGroup && wrapper.NumFields() == 1 && !isRepeated(wrapper.Field(0)) && !isNamedAsElement:
		return newCollection(listKind, group.Name(), at, inner, b.field(wrapper.Field(0), inner))
	}
	return newCollection(listKind, group.Name(), at, inner, b.content(repeated, inner))
}

// plain returns the node of a leaf, or of a group as a struct.
func (b *treeBuilder) plain(field schema.Node, at levels) *node {
	name, _ := value.Repair(field.Name())
	n := &node{kind: structKind, name: name, defined: at.definition}
	group, isGroup := field.(*schema.GroupNode)
	switch {
	case at.depth > record.MaxDepth:
		b.err = fmt.Errorf("its columns nest more than %d levels deep", record.MaxDepth)
	case !isGroup:
		n.kind = leafKind
		n.column = b.leaves
		b.leaves++
	case group.NumFields() == 0:
		b.err = errors.New("it has a group of no columns")
	default:
		for i := range group.NumFields() {
			n.children = append(n.children, b.field(group.Field(i), at))
		}
	}

	if _, isVariant := field.LogicalType().(schema.VariantLogicalType); isVariant {
		n.kind = variantKind
	}
	return n
}

// follow goes along a path as far as it leads through structs. The node is nil if a struct lacks the next step.
func (n *node) follow(path format.Path) (_ *node, rest format.Path, _ error) {
	if len(path) == 0 || n.kind != structKind {
		return n, path, nil
	}

	var names []string
	for _, child := range n.children {
		names = append(names, child.name)
	}
	child, err := format.FindColumn(names, path[0].Name)
	if child == format.NoColumn || path[0].IsIndex {
		return nil, nil, err
	}
	return n.children[child].follow(path[1:])
}

// hasParts reports whether a path can go on into the node's values.
func (n *node) hasParts(columns *schema.Schema) bool {
	if n.kind != leafKind {
		return true
	}
	_, isJSON := columns.Column(n.column).LogicalType().(schema.JSONLogicalType)
	return isJSON
}

// appendPaths appends the paths of a struct's members, and of theirs, given the struct's own path.
func (n *node) appendPaths(paths []string, own format.Path) []string {
	if n.kind != structKind {
		return paths
	}
	for _, child := range n.children {
		path := append(slices.Clip(own), format.Step{Name: child.name})
		paths = child.appendPaths(append(paths, path.String()), path)
	}
	return paths
}

// withCursors returns a copy of a tree that has a new cursor for each leaf.
func (n *node) withCursors(columns *schema.Schema) (*node, error) {
	copied := *n
	copied.children = nil
	switch n.kind {
	case variantKind:
		return nil, fmt.Errorf("the column %.80q is a VARIANT, which cannot be read; export it as JSON", n.name)
	case leafKind:
		copied.cursors = []*cursor{newCursor(columns, n.column)}
	}

	for _, child := range n.children {
		child, err := child.withCursors(columns)
		if err != nil {
			return nil, err
		}
		copied.children = append(copied.children, child)
		copied.cursors = append(copied.cursors, child.cursors...)
	}
	return &copied, nil
}

// appendJSON consumes the entries of the node's next value, and appends that value.
func (n *node) appendJSON(dst []byte, scratch *format.Row) ([]byte, error) {
	if len(dst) > record.MaxBytes {
		return dst, errors.New(record.Oversized.Detail)
	}
	if n.kind == leafKind {
		v, err := n.cursors[0].take(scratch)
		return v.AppendJSON(dst), err
	}

	level, err := n.cursors[0].definition()
	switch {
	case err != nil:
		return dst, err
	case level < n.defined:
		return append(dst, format.Null...), n.skip(scratch)
	case n.kind == structKind:
		return n.appendMembers(dst, scratch)
	}

	brackets := "[]"
	if n.kind == mapKind {
		brackets = "{}"
	}
	if level < n.filled {
		return append(dst, brackets...), n.skip(scratch)
	}
	dst, err = n.appendElement(append(dst, brackets[0]), scratch)
	for err == nil && n.cursors[0].repeats(n.repeated) {
		dst, err = n.appendElement(append(dst, ','), scratch)
	}
	return append(dst, brackets[1]), err
}

// skip consumes the one entry that each leaf has for a node that is NULL or empty.
func (n *node) skip(scratch *format.Row) error {
	for _, c := range n.cursors {
		if _, err := c.take(scratch); err != nil {
			return err
		}
	}
	return nil
}

func (n *node) appendMembers(dst []byte, scratch *format.Row) (_ []byte, err error) {
	dst = append(dst, '{')
	for _, member := range n.children {
		dst = append(value.AppendQuoted(format.Separate(dst), member.name), ':')
		dst, err = member.appendJSON(dst, scratch)
		if err != nil {
			return dst, err
		}
	}
	return append(dst, '}'), nil
}

// appendElement appends an element of a list, or an entry of a map, whose key is written as text.
func (n *node) appendElement(dst []byte, scratch *format.Row) ([]byte, error) {
	start := len(dst)
	dst, err := n.children[0].appendJSON(dst, scratch)
	if err != nil || n.kind == listKind {
		return dst, err
	}
	if dst[start] != '"' {
		dst = value.AppendQuoted(dst[:start], string(dst[start:]))
	}
	return n.children[1].appendJSON(append(dst, ':'), scratch)
}

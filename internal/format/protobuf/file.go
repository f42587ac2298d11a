// Package protobuf reads and writes Protocol Buffers.
//
// Libraries parse the schemas. The reader is our own, so that it can skip what the query does not name and need build
// no messages. It first scans a message for the places at which each field occurs, and then decodes only the selected
// fields; it does not look inside the other fields. A File and its Messages are immutable and may be
// shared; a reader may not be used concurrently.
package protobuf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/format"
)

// File is a parsed .proto file.
type File struct {
	types          typeSet
	declarations   []declaration // the top-level messages; never empty
	missingImports []string
}

// declaration is a message as the registry's message indexes count it. The entry type that map<K, V> stands for is
// not written in a file's text, so it is a declaration only in a file that came as a descriptor.
type declaration struct {
	fullName string
	nested   []declaration
}

func listDeclarations(scope string, messages []*descriptorpb.DescriptorProto, isText bool) (list []declaration) {
	for _, m := range messages {
		if isText && m.GetOptions().GetMapEntry() {
			continue
		}
		name := strings.TrimPrefix(scope+"."+m.GetName(), ".")
		list = append(list, declaration{fullName: name, nested: listDeclarations(name, m.NestedType, isText)})
	}
	return list
}

// Parse parses a file. Its source is text or, as some clients register it, a descriptor in base64.
// find gives the source of each imported file, except for the built-in ones.
func Parse(name, source string, find func(path string) (source string, found bool)) (*File, error) {
	l := &linker{find: find, linked: map[string]bool{name: false}}
	declarations, err := l.add(name, source)
	if err != nil {
		return nil, err
	}
	if len(declarations) == 0 {
		return nil, errors.New("it declares no message")
	}

	f := &File{
		types:          newTypeSet(),
		declarations:   declarations,
		missingImports: l.missing,
	}
	for file := range l.files.RangeFiles {
		f.types.addAll(file.Messages())
	}
	if typeName := f.types.findUnresolved(declarations, map[*Message]bool{}); typeName != "" {
		return nil, f.undefinedError(typeName)
	}
	return f, nil
}

func (f *File) undefinedError(typeName string) error {
	if len(f.missingImports) == 0 {
		return fmt.Errorf("the type %s is not defined", typeName)
	}
	imports := strings.Join(f.missingImports, ", ")
	return fmt.Errorf("the type %s is not defined, and the import %s was not found", typeName, imports)
}

var errBadIndexes = errors.New("the record's message indexes name none of its messages")

// Choose is the function for format.Registered. It reads the message indexes that follow the registry's prefix: a
// count, and then an index for each level of nesting. A count of zero means the file's first message.
func (f *File) Choose(data []byte) (schema format.Schema, rest []byte, err error) {
	count, size := binary.Varint(data)
	if size <= 0 || count < 0 {
		return nil, nil, errBadIndexes
	}
	rest = data[size:]

	chosen := f.declarations[0]
	level := f.declarations
	for range count {
		index, size := binary.Varint(rest)
		if size <= 0 || index < 0 || index >= int64(len(level)) {
			return nil, nil, errBadIndexes
		}
		rest = rest[size:]
		chosen = level[index]
		level = chosen.nested
	}
	return f.types.message(chosen.fullName), rest, nil
}

// Roots returns the names of the file's top-level messages that no other message has as a field.
func (f *File) Roots() (names []string) {
	isUsed := map[string]bool{}
	for _, owner := range f.types.messages {
		for _, each := range owner.fields {
			if each.message == nil {
				continue
			}
			isRecursive := strings.HasPrefix(owner.Name+".", each.message.Name+".")
			if !isRecursive {
				isUsed[each.message.Name] = true
			}
		}
	}

	for _, d := range f.declarations {
		if !isUsed[d.fullName] {
			names = append(names, d.fullName)
		}
	}
	return names
}

// Message finds a message by its name, with or without the package. Given no name, it returns the first of the
// Roots or, if there are none, the file's first message.
func (f *File) Message(name string) (*Message, error) {
	if name == "" {
		name = f.declarations[0].fullName
		if roots := f.Roots(); len(roots) > 0 {
			name = roots[0]
		}
	}
	if m := f.types.message(strings.TrimPrefix(name, ".")); m != nil {
		if typeName := m.findUnresolved(map[*Message]bool{}); typeName != "" {
			return nil, f.undefinedError(typeName)
		}
		return m, nil
	}

	// The search is breadth first, so an outer message wins over a nested one of the same name.
	var names []string
	queue := slices.Clone(f.declarations)
	for len(queue) > 0 {
		d := queue[0]
		if strings.HasSuffix(d.fullName, "."+name) {
			return f.types.message(d.fullName), nil
		}
		names = append(names, d.fullName)
		queue = append(queue[1:], d.nested...)
	}
	return nil, fmt.Errorf("name one of %.400s%s", strings.Join(names, ", "), suggest.Hint(name, names))
}

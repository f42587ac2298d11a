// Package protobuf reads and writes Protocol Buffers.
//
// Libraries parse schemas. Reading is ours, so that it steps over what the query
// does not name, and builds no messages.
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
	types    types
	messages []declared
	missing  []string // imports
}

// declared is a message as the registry's indexes count them. The entry that
// map<K, V> stands for is not written in the text, and so is none.
type declared struct {
	name   string // in full
	nested []declared
}

func declarations(scope string, all []*descriptorpb.DescriptorProto, isText bool) (list []declared) {
	for _, m := range all {
		if name := strings.TrimPrefix(scope+"."+m.GetName(), "."); !isText || !m.GetOptions().GetMapEntry() {
			list = append(list, declared{name, declarations(name, m.NestedType, isText)})
		}
	}
	return list
}

// Parse parses a file, which is text or, as some clients register it, a
// descriptor in base64. find gives the files that it imports, but for the well-known ones.
func Parse(name, source string, find func(path string) (source string, found bool)) (*File, error) {
	l := &linker{find: find, linked: map[string]bool{name: false}}
	f := &File{types: newTypes()}
	var err error
	f.messages, err = l.add(name, source)
	if err != nil {
		return nil, err
	}
	if len(f.messages) == 0 {
		return nil, errors.New("it declares no message")
	}
	for file := range l.files.RangeFiles {
		f.types.addAll(file.Messages())
	}
	f.missing = l.missing
	if unknown := f.types.unresolved(f.messages, map[*Message]bool{}); unknown != "" {
		return nil, f.undefined(unknown)
	}
	return f, nil
}

func (f *File) undefined(name string) error {
	if len(f.missing) > 0 {
		return fmt.Errorf("the type %s is not defined, and the import %s was not found", name, strings.Join(f.missing, ", "))
	}
	return fmt.Errorf("the type %s is not defined", name)
}

// Choose reads the registry's message indexes. It serves as format.Registered's.
func (f *File) Choose(data []byte) (schema format.Schema, rest []byte, err error) {
	next := func() int64 {
		n, size := binary.Varint(data)
		if size <= 0 {
			return -1
		}
		data = data[size:]
		return n
	}
	chosen := f.messages[0]
	level := f.messages
	count := next()
	for ; count > 0; count-- {
		index := next()
		if index < 0 || index >= int64(len(level)) {
			break
		}
		chosen = level[index]
		level = level[index].nested
	}
	if count != 0 {
		return nil, nil, errors.New("the record's message indexes name none of its messages")
	}
	return f.types.named(chosen.name), data, nil
}

// Roots returns the names of the file's outermost messages that are no part of another.
func (f *File) Roots() (names []string) {
	isPart := map[string]bool{}
	for _, whole := range f.types.messages {
		for _, each := range whole.fields {
			if part := each.message; part != nil && !strings.HasPrefix(whole.Name+".", part.Name+".") {
				isPart[part.Name] = true
			}
		}
	}
	for _, m := range f.messages {
		if !isPart[m.name] {
			names = append(names, m.name)
		}
	}
	return names
}

// Message finds a message by its name, with or without the package. With no name
// it returns the first of the Roots.
func (f *File) Message(name string) (*Message, error) {
	var names []string
	if name == "" {
		name = append(f.Roots(), f.messages[0].name)[0]
	}
	if m := f.types.named(strings.TrimPrefix(name, ".")); m != nil {
		if unknown := m.unresolved(map[*Message]bool{}); unknown != "" {
			return nil, f.undefined(unknown)
		}
		return m, nil
	}
	for level := slices.Clone(f.messages); len(level) > 0; level = append(level[1:], level[0].nested...) {
		full := level[0].name
		if strings.HasSuffix(full, "."+name) {
			return f.types.named(full), nil
		}
		names = append(names, full)
	}
	return nil, fmt.Errorf("name one of %.400s%s", strings.Join(names, ", "), suggest.Hint(name, names))
}

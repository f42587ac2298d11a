// Package protobuf reads and writes Protocol Buffers.
//
// Libraries parse schemas. Reading is ours, so that it steps over what the query
// does not name, and builds no messages.
package protobuf

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/suggest"
)

// File is a parsed .proto file.
type File struct {
	types    types
	messages []declared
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

// linker parses a file and its imports. An import that only defines options may be missing.
type linker struct {
	find    func(path string) (source string, found bool)
	files   protoregistry.Files
	visited map[string]bool
	missing []string
}

// Parse parses a file, which is text or, as some clients register it, a
// descriptor in base64. find gives the files that it imports, but for the well-known ones.
func Parse(name, source string, find func(path string) (source string, found bool)) (*File, error) {
	l := &linker{find: find, visited: map[string]bool{name: true}}
	f := &File{types: types{}}
	var err error
	if f.messages, err = l.add(name, source); err != nil {
		return nil, err
	}
	if len(f.messages) == 0 {
		return nil, errors.New("it declares no message")
	}
	for file := range l.files.RangeFiles {
		f.types.addAll(file.Messages())
	}
	if unknown := f.types.unresolved(f.messages, map[*Message]bool{}); unknown != "" && len(l.missing) > 0 {
		return nil, fmt.Errorf("the type %s is not defined, and the import %s was not found", unknown, strings.Join(l.missing, ", "))
	} else if unknown != "" {
		return nil, fmt.Errorf("the type %s is not defined", unknown)
	}
	return f, nil
}

func (l *linker) add(name, source string) (messages []declared, err error) {
	file := &descriptorpb.FileDescriptorProto{}
	if serialized, notBase64 := base64.StdEncoding.DecodeString(source); notBase64 == nil && proto.Unmarshal(serialized, file) == nil {
		file.Name, messages = &name, declarations(file.GetPackage(), file.MessageType, false)
		return messages, l.link(file)
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(name, strings.NewReader(source), handler)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return nil, err
	}
	file = parsed.FileDescriptorProto()
	messages = declarations(file.GetPackage(), file.MessageType, true)
	if _, err := options.InterpretUnlinkedOptions(parsed); err != nil {
		return nil, err
	}
	return messages, l.link(file)
}

func (l *linker) link(file *descriptorpb.FileDescriptorProto) error {
	for _, path := range file.Dependency {
		if err := l.load(path); err != nil {
			return err
		}
	}
	file.Extension, file.Service = nil, nil // neither is read
	linked, err := protodesc.FileOptions{AllowUnresolvable: true}.New(file, &l.files)
	if err != nil {
		return err
	}
	return l.files.RegisterFile(linked)
}

func (l *linker) load(path string) (err error) {
	if l.visited[path] {
		return nil
	}
	l.visited[path] = true
	if file, err := protoregistry.GlobalFiles.FindFileByPath(path); err == nil && isBuiltIn(path) {
		return l.link(protodesc.ToFileDescriptorProto(file))
	}
	source, found := builtInFiles[path]
	if !found {
		source, found = l.find(path)
	}
	if found {
		_, err = l.add(path, source)
	} else {
		l.missing = append(l.missing, path)
	}
	return err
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
	chosen, level, count := f.messages[0], f.messages, next()
	for ; count > 0; count-- {
		index := next()
		if index < 0 || index >= int64(len(level)) {
			break
		}
		chosen, level = level[index], level[index].nested
	}
	if count != 0 {
		return nil, nil, errors.New("the record's message indexes name none of its messages")
	}
	return f.types[protoreflect.FullName(chosen.name)], data, nil
}

// Roots returns the names of the file's outermost messages that are no part of another.
func (f *File) Roots() (names []string) {
	for _, m := range f.messages {
		if !f.isPart(f.types[protoreflect.FullName(m.name)]) {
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
	if m := f.types[protoreflect.FullName(strings.TrimPrefix(name, "."))]; m != nil {
		return m, nil
	}
	for level := f.messages; len(level) > 0; level = append(slices.Clip(level[1:]), level[0].nested...) {
		full := level[0].name
		if strings.HasSuffix(full, "."+name) {
			return f.types[protoreflect.FullName(full)], nil
		}
		names = append(names, full)
	}
	return nil, fmt.Errorf("name one of %.400s%s", strings.Join(names, ", "), suggest.Hint(name, names))
}

func (f *File) isPart(m *Message) bool {
	for _, other := range f.types {
		if other != m && slices.ContainsFunc(other.fields, func(each field) bool { return each.message == m }) {
			return true
		}
	}
	return false
}

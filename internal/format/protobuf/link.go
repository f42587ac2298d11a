package protobuf

import (
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// linker parses a file and its imports. An import that only defines options may be missing.
type linker struct {
	find    func(path string) (source string, found bool)
	files   protoregistry.Files
	linked  map[string]bool // false while a file's imports are being loaded
	missing []string
}

func (l *linker) add(name, source string) (messages []declared, err error) {
	file := &descriptorpb.FileDescriptorProto{}
	if serialized, notBase64 := base64.StdEncoding.DecodeString(source); notBase64 == nil && proto.Unmarshal(serialized, file) == nil {
		file.Name = &name
		if err := l.link(file); err != nil {
			return nil, err
		}
		return declarations(file.GetPackage(), file.MessageType, false), nil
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
	file.Extension = nil
	file.Service = nil // neither is read
	if err := prepare(file.MessageType, 1); err != nil {
		return fmt.Errorf("%s: %w", file.GetName(), err)
	}
	for _, path := range file.Dependency {
		if err := l.load(path); err != nil {
			return err
		}
	}
	lenient := protodesc.FileOptions{AllowUnresolvable: true}
	linked, err := lenient.New(file, &l.files)
	if err == nil && linked.Syntax() == protoreflect.Editions {
		markMessages(file.MessageType, linked.Messages())
		linked, err = lenient.New(file, &l.files)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", file.GetName(), err)
	}
	return l.files.RegisterFile(linked)
}

// prepare drops extensions, and sets the defaults of enums, which the parser cannot tell from messages.
func prepare(messages []*descriptorpb.DescriptorProto, depth int) error {
	const deepest = 32 // as in protoc
	for _, m := range messages {
		m.Extension = nil
		if depth > deepest {
			return fmt.Errorf("messages nest more than %d deep", deepest)
		}
		for _, f := range m.Field {
			for _, option := range f.GetOptions().GetUninterpretedOption() {
				if name := option.Name; f.Type == nil && len(name) == 1 && name[0].GetNamePart() == "default" && !name[0].GetIsExtension() {
					f.DefaultValue = option.IdentifierValue
				}
			}
		}
		if err := prepare(m.NestedType, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// markMessages says which fields have turned out to be messages. Only to such does protodesc apply the feature message_encoding.
func markMessages(messages []*descriptorpb.DescriptorProto, linked protoreflect.MessageDescriptors) {
	for i, m := range messages {
		for j, f := range m.Field {
			if linked.Get(i).Fields().Get(j).Kind() == protoreflect.MessageKind {
				f.Type = descriptorpb.FieldDescriptorProto_TYPE_MESSAGE.Enum()
			}
		}
		markMessages(m.NestedType, linked.Get(i).Messages())
	}
}

func (l *linker) load(path string) (err error) {
	if done, visited := l.linked[path]; done {
		return nil
	} else if visited {
		return fmt.Errorf("%s imports itself, by way of others or not", path)
	}
	l.linked[path] = false
	defer func() { l.linked[path] = true }()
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

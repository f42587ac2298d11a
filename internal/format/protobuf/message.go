package protobuf

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Message is a message type. It implements format.Schema.
type Message struct {
	Name   string // in full, with the package
	fields []field

	// These map a field's number to its index in fields plus one, so that zero means an unknown field.
	// A number is in lowNumbers if that is long enough, and otherwise in highNumbers.
	lowNumbers  []int32
	highNumbers map[protowire.Number]int32

	oneofCount int
	wellKnown  wellKnown
	types      typeSet // the types that an Any may hold
}

// firstHighNumber bounds the length of Message.lowNumbers.
const firstHighNumber = 256

type field struct {
	name     string
	names    []string // name, and then the field's name in JSON unless another field has that name
	label    string   // the quoted name and colon, for JSON
	kind     protoreflect.Kind
	wire     protowire.Type
	repeated bool // also true for a map
	isMap    bool

	absent     value.Value           // what the field reads as if it does not occur
	oneof      int                   // the index of the field's oneof plus one, or zero
	message    *Message              // the field's type, if that is a message
	symbols    map[int32]value.Value // an enum's names, by number
	unresolved string                // the name of the field's type, if nothing defines that type
}

// The indexes of the fields of a map's entry.
const (
	entryKey = iota
	entryValue
)

// typeSet holds the types of a file and of its imports.
type typeSet struct {
	messages map[protoreflect.FullName]*Message
	enums    map[protoreflect.FullName]map[int32]value.Value
}

func newTypeSet() typeSet {
	return typeSet{
		messages: map[protoreflect.FullName]*Message{},
		enums:    map[protoreflect.FullName]map[int32]value.Value{"google.protobuf.NullValue": {0: value.Null}},
	}
}

// message returns the message with a full name, or nil.
func (t typeSet) message(name string) *Message { return t.messages[protoreflect.FullName(name)] }

// addAll adds some messages, and the messages that are nested in them.
func (t typeSet) addAll(all protoreflect.MessageDescriptors) {
	for i := range all.Len() {
		t.add(all.Get(i))
		t.addAll(all.Get(i).Messages())
	}
}

// add returns the Message of a descriptor, and makes it if it is new.
func (t typeSet) add(d protoreflect.MessageDescriptor) *Message {
	if m := t.messages[d.FullName()]; m != nil {
		return m
	}
	m := &Message{
		Name:        string(d.FullName()),
		highNumbers: map[protowire.Number]int32{},
		oneofCount:  d.Oneofs().Len(),
		wellKnown:   wellKnownOf(d),
		types:       t,
	}
	t.messages[d.FullName()] = m // The message may contain itself.

	for i := range d.Fields().Len() {
		f := d.Fields().Get(i)
		m.fields = append(m.fields, t.newField(f))
		if f.Number() >= firstHighNumber {
			m.highNumbers[f.Number()] = int32(i + 1)
			continue
		}
		for len(m.lowNumbers) <= int(f.Number()) {
			m.lowNumbers = append(m.lowNumbers, 0)
		}
		m.lowNumbers[f.Number()] = int32(i + 1)
	}
	return m
}

func (t typeSet) newField(d protoreflect.FieldDescriptor) field {
	name := string(d.Name())
	f := field{
		name:     name,
		names:    []string{name},
		label:    `"` + name + `":`,
		kind:     d.Kind(),
		wire:     kinds[d.Kind()].wire,
		repeated: d.Cardinality() == protoreflect.Repeated,
		isMap:    d.IsMap(),
	}

	siblings := d.ContainingMessage().Fields()
	inJSON := d.JSONName()
	if siblings.ByName(protoreflect.Name(inJSON)) == nil && siblings.ByJSONName(inJSON) == d {
		f.names = append(f.names, inJSON)
	}
	if oneof := d.ContainingOneof(); oneof != nil && oneof.Fields().Len() > 1 {
		f.oneof = oneof.Index() + 1
	}

	message := d.Message()
	enum := d.Enum()
	switch {
	case message != nil && message.IsPlaceholder():
		f.unresolved = strings.TrimPrefix(string(message.FullName()), "*.")
	case enum != nil && enum.IsPlaceholder():
		f.unresolved = strings.TrimPrefix(string(enum.FullName()), "*.")
	case message != nil:
		f.message = t.add(message)
	case enum != nil:
		f.symbols = t.symbols(enum)
	}

	isScalar := f.message == nil && f.unresolved == "" && !f.repeated
	hasDefault := !d.HasPresence() || d.HasDefault() || d.ContainingMessage().IsMapEntry()
	if isScalar && hasDefault {
		f.absent = f.convertDefault(d.Default())
	}
	return f
}

// symbols maps each number of an enum to the first of its names.
func (t typeSet) symbols(enum protoreflect.EnumDescriptor) map[int32]value.Value {
	if symbols := t.enums[enum.FullName()]; symbols != nil {
		return symbols
	}

	symbols := map[int32]value.Value{}
	for i := enum.Values().Len() - 1; i >= 0; i-- {
		symbol := enum.Values().Get(i)
		symbols[int32(symbol.Number())] = value.String(string(symbol.Name()))
	}
	t.enums[enum.FullName()] = symbols
	return symbols
}

// findUnresolved returns the name of a type that one of the declared messages needs and nothing defines, or "".
func (t typeSet) findUnresolved(declarations []declaration, visited map[*Message]bool) string {
	for _, d := range declarations {
		if name := t.message(d.fullName).findUnresolved(visited); name != "" {
			return name
		}
		if name := t.findUnresolved(d.nested, visited); name != "" {
			return name
		}
	}
	return ""
}

// findUnresolved returns the name of a type that the message needs and nothing defines, or "".
func (m *Message) findUnresolved(visited map[*Message]bool) string {
	if m == nil || visited[m] {
		return ""
	}
	visited[m] = true
	for _, f := range m.fields {
		if f.unresolved != "" {
			return f.unresolved
		}
		if name := f.message.findUnresolved(visited); name != "" {
			return name
		}
	}
	return ""
}

// Type implements format.Schema.
func (m *Message) Type() *format.Type { return m.typeOf(map[*Message]*format.Type{}) }

// typeOf returns nil, the unknown type, for free-form JSON and for a message inside itself.
func (m *Message) typeOf(visited map[*Message]*format.Type) *format.Type {
	if t, isVisited := visited[m]; isVisited {
		return t
	}
	switch {
	case m.wellKnown == wrapper:
		return m.fields[0].typeOf(visited)
	case m.wellKnown == decimal:
		return format.DecimalType
	case m.wellKnown != ordinary:
		return format.TypeOf(wellKnownKinds[m.wellKnown])
	}

	visited[m] = nil
	t := format.ObjectOf()
	for _, f := range m.fields {
		t.Members = append(t.Members, format.Member{Name: f.name, Type: f.typeOf(visited), Aliases: f.names[1:]})
	}
	visited[m] = t
	return t
}

// typeOf returns nil, the unknown type, for a map.
func (f *field) typeOf(visited map[*Message]*format.Type) *format.Type {
	if f.isMap {
		return nil
	}
	t := format.TypeOf(kinds[f.kind].value)
	if f.message != nil {
		t = f.message.typeOf(visited)
	}
	if f.repeated {
		return format.ArrayOf(t)
	}
	return t
}

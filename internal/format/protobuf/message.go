package protobuf

import (
	"cmp"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Message is a message's type. It implements format.Schema.
type Message struct {
	Name   string
	fields []field
	// A field's index plus one, by its number: in low if that is long enough, and otherwise in high.
	low    []int32
	high   map[protowire.Number]int32
	oneofs int
	known  wellKnown
	others types // what an Any may hold
}

type field struct {
	name       string
	names      []string // that, and its name in JSON unless another field has it
	label      string   // as JSON writes it before the value
	kind       protoreflect.Kind
	wire       protowire.Type
	repeated   bool
	isMap      bool
	absent     value.Value
	oneof      int // its index plus one, or zero
	message    *Message
	symbols    map[int32]value.Value // of an enum
	unresolved string                // its type's name, if nothing defines that
}

// types has those of a file and of its imports.
type types struct {
	messages map[protoreflect.FullName]*Message
	enums    map[protoreflect.FullName]map[int32]value.Value
}

func newTypes() types {
	return types{map[protoreflect.FullName]*Message{}, map[protoreflect.FullName]map[int32]value.Value{"google.protobuf.NullValue": {0: value.Null}}}
}

// named returns a message by its full name, or nil.
func (t types) named(name string) *Message { return t.messages[protoreflect.FullName(name)] }

func (t types) addAll(all protoreflect.MessageDescriptors) {
	for i := range all.Len() {
		t.add(all.Get(i))
		t.addAll(all.Get(i).Messages())
	}
}

func (t types) add(d protoreflect.MessageDescriptor) *Message {
	if m := t.messages[d.FullName()]; m != nil {
		return m
	}
	m := &Message{Name: string(d.FullName()), high: map[protowire.Number]int32{}, oneofs: d.Oneofs().Len(), known: wellKnownAs(d), others: t}
	t.messages[d.FullName()] = m
	for i := range d.Fields().Len() {
		const mostLow = 256
		f := d.Fields().Get(i)
		m.fields = append(m.fields, t.newField(f))
		if f.Number() >= mostLow {
			m.high[f.Number()] = int32(i + 1)
			continue
		}
		m.low = append(m.low, make([]int32, max(0, int(f.Number())+1-len(m.low)))...)
		m.low[f.Number()] = int32(i + 1)
	}
	return m
}

func (t types) newField(d protoreflect.FieldDescriptor) field {
	f := field{
		name: string(d.Name()), names: []string{string(d.Name())}, label: `"` + string(d.Name()) + `":`,
		kind: d.Kind(), wire: scalars[d.Kind()].wire, repeated: d.Cardinality() == protoreflect.Repeated, isMap: d.IsMap(),
	}
	siblings := d.ContainingMessage().Fields()
	if name := d.JSONName(); siblings.ByName(protoreflect.Name(name)) == nil && siblings.ByJSONName(name) == d {
		f.names = append(f.names, name)
	}
	if oneof := d.ContainingOneof(); oneof != nil && oneof.Fields().Len() > 1 {
		f.oneof = oneof.Index() + 1
	}
	switch m, enum := d.Message(), d.Enum(); {
	case m != nil && m.IsPlaceholder():
		f.unresolved = strings.TrimPrefix(string(m.FullName()), "*.")
	case enum != nil && enum.IsPlaceholder():
		f.unresolved = strings.TrimPrefix(string(enum.FullName()), "*.")
	case m != nil:
		f.message = t.add(m)
	case enum != nil:
		f.symbols = t.symbols(enum)
	}
	if f.message == nil && f.unresolved == "" && !f.repeated && (!d.HasPresence() || d.HasDefault() || d.ContainingMessage().IsMapEntry()) {
		f.absent = f.defaultOf(d.Default())
	}
	return f
}

// symbols gives each number the first of its names.
func (t types) symbols(enum protoreflect.EnumDescriptor) map[int32]value.Value {
	symbols := t.enums[enum.FullName()]
	if symbols != nil {
		return symbols
	}
	symbols = map[int32]value.Value{}
	for i := enum.Values().Len() - 1; i >= 0; i-- {
		symbol := enum.Values().Get(i)
		symbols[int32(symbol.Number())] = value.String(string(symbol.Name()))
	}
	t.enums[enum.FullName()] = symbols
	return symbols
}

// unresolved returns the name of a type that some of the messages need and nothing defines, or "".
func (t types) unresolved(messages []declared, visited map[*Message]bool) (name string) {
	for _, m := range messages {
		name = cmp.Or(name, t.named(m.name).unresolved(visited), t.unresolved(m.nested, visited))
	}
	return name
}

func (m *Message) unresolved(visited map[*Message]bool) (name string) {
	if m == nil || visited[m] {
		return ""
	}
	visited[m] = true
	for _, f := range m.fields {
		name = cmp.Or(name, f.unresolved, f.message.unresolved(visited))
	}
	return name
}

// Type implements format.Schema.
func (m *Message) Type() *format.Type { return m.typeOf(map[*Message]*format.Type{}) }

// typeOf leaves unknown a map, free-form JSON, and a message inside itself.
func (m *Message) typeOf(known map[*Message]*format.Type) *format.Type {
	t, visited := known[m]
	switch {
	case visited:
		return t
	case m.known == wrapper:
		return m.fields[0].typeOf(known)
	case m.known == decimal:
		return format.DecimalType
	case m.known != ordinary:
		return format.TypeOf(m.known.kind())
	}
	known[m], t = nil, format.ObjectOf()
	for _, f := range m.fields {
		t.Members = append(t.Members, format.Member{Name: f.name, Type: f.typeOf(known), Aliases: f.names[1:]})
	}
	known[m] = t
	return t
}

func (f *field) typeOf(known map[*Message]*format.Type) *format.Type {
	t := format.TypeOf(scalars[f.kind].kind)
	switch {
	case f.isMap:
		return nil
	case f.message != nil:
		t = f.message.typeOf(known)
	}
	if f.repeated {
		return format.ArrayOf(t)
	}
	return t
}

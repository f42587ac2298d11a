package protobuf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Encoder implements format.Encoder. NULL is a field that is not set.
type Encoder struct {
	schema  string
	t       *format.Type
	numbers []protowire.Number // of the outermost members; the others count from 1
}

// cappedNumber is beyond any column's, so that a schema can gain that member and keep its numbers.
const cappedNumber = 1_000_000

// NewEncoder takes an object that is Known, with identifiers for names. The members
// that are fixed have their place there as their number, and the others follow in order.
func NewEncoder(name string, t *format.Type, fixed ...string) (*Encoder, error) {
	e := &Encoder{t: t}
	next := len(fixed)
	for _, m := range t.Members {
		number := slices.Index(fixed, m.Name) + 1
		if m.Type == format.CappedType {
			number = cappedNumber
		} else if number == 0 {
			next++
			number = next
		}
		e.numbers = append(e.numbers, protowire.Number(number))
	}
	var text strings.Builder
	if err := writeMessage(&text, name, t, e.numbers, ""); err != nil {
		return nil, err
	}
	e.schema = "syntax = \"proto3\";\npackage sessionizer;\n\n"
	if strings.Contains(text.String(), typeNames[value.KindTime]) {
		e.schema += "import \"google/protobuf/timestamp.proto\";\n\n"
	}
	e.schema += text.String()
	if _, err := Parse(name, e.schema, nil); err != nil {
		return nil, err
	}
	return e, nil
}

// Format implements format.Encoder.
func (*Encoder) Format() format.Format { return format.Protobuf }

// Schema implements format.Encoder.
func (e *Encoder) Schema() string { return e.schema }

var typeNames = map[value.Kind]string{
	value.KindNull: "string", value.KindString: "string", value.KindBool: "bool", value.KindInt: "int64",
	value.KindFloat: "double", value.KindInterval: "double", value.KindTime: ".google.protobuf.Timestamp",
}

func numberOf(numbers []protowire.Number, member int) protowire.Number {
	if numbers == nil {
		return protowire.Number(member + 1)
	}
	return numbers[member]
}

func isArray(t *format.Type) bool { return t.Is(value.KindJSON) && !t.IsObject() }

// jsonName is what protoc makes of a field's name.
func jsonName(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}

// typeFor names the message of a member. It shares a scope with the fields.
func typeFor(name string, members []format.Member) string {
	name = "Of_" + name
	for slices.ContainsFunc(members, func(m format.Member) bool { return m.Name == name }) {
		name = "X" + name
	}
	return name
}

func writeMessage(text *strings.Builder, name string, t *format.Type, numbers []protowire.Number, indent string) error {
	fmt.Fprintf(text, "%smessage %s {\n", indent, name)
	members := t.Members
	inJSON := map[string]string{}
	for i, m := range members {
		if !protoreflect.Name(m.Name).IsValid() {
			return fmt.Errorf("%.80q is no name for a field, which has only A to Z, digits and _; select it with AS", m.Name)
		} else if other := inJSON[jsonName(m.Name)]; other != "" {
			return fmt.Errorf("%s and %s have one name in Protobuf's JSON, which it does not allow; give one of them another with AS", other, m.Name)
		}
		inJSON[jsonName(m.Name)] = m.Name
		label := "optional "
		t := m.Type
		if isArray(t) {
			label = "repeated "
			t = t.Element
		} else if t.IsObject() || t.Is(value.KindTime) {
			label = "" // a message can be absent anyway
		}
		typeName := typeNames[t.Kind]
		if isArray(t) {
			return fmt.Errorf("%s is an array of arrays, which Protobuf lacks; CAST it AS VARCHAR", m.Name)
		} else if t.IsObject() {
			typeName = typeFor(m.Name, members)
			if err := writeMessage(text, typeName, t, nil, indent+"  "); err != nil {
				return err
			}
		}
		fmt.Fprintf(text, "%s  %s%s %s = %d;\n", indent, label, typeName, m.Name, numberOf(numbers, i))
	}
	fmt.Fprintf(text, "%s}\n", indent)
	return nil
}

// Append implements format.Encoder.
func (e *Encoder) Append(dst []byte, object string) ([]byte, error) {
	if dst == nil {
		dst = []byte{} // a message of no bytes is no tombstone
	}
	return appendFields(dst, e.t, e.numbers, object)
}

func appendFields(dst []byte, t *format.Type, numbers []protowire.Number, object string) ([]byte, error) {
	texts, err := t.MemberTexts(make([]string, 0, 16), object)
	for i, text := range texts {
		if text == format.Null {
			continue
		}
		dst, err = appendField(dst, numberOf(numbers, i), t.Members[i].Type, text)
		if err != nil {
			return nil, fmt.Errorf("in %s, %w", t.Members[i].Name, err)
		}
	}
	return dst, err
}

func appendField(dst []byte, number protowire.Number, t *format.Type, text string) (_ []byte, err error) {
	if t.IsObject() {
		dst = protowire.AppendTag(dst, number, protowire.BytesType)
		start := len(dst)
		dst, err = appendFields(dst, t, nil, text)
		if err != nil {
			return nil, err
		}
		return withLength(dst, start), nil
	}
	switch v, err := t.Read(text); {
	case err != nil:
		return nil, err
	case v.Kind == value.KindJSON:
		return appendRepeated(dst, number, t.Element, text)
	case v.Kind == value.KindString:
		return protowire.AppendString(protowire.AppendTag(dst, number, protowire.BytesType), v.Text), nil
	case v.Kind == value.KindFloat:
		return protowire.AppendFixed64(protowire.AppendTag(dst, number, protowire.Fixed64Type), uint64(v.Bits)), nil
	case v.Kind == value.KindTime:
		dst = protowire.AppendTag(dst, number, protowire.BytesType)
		at := time.UnixMicro(v.Bits)
		return withLength(appendInteger(appendInteger(dst, 1, at.Unix()), 2, int64(at.Nanosecond())), len(dst)), nil
	default:
		return appendInteger(dst, number, v.Bits), nil
	}
}

func appendInteger(dst []byte, number protowire.Number, n int64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), uint64(n))
}

// withLength puts the length of what has been written from start on before it.
func withLength(dst []byte, start int) []byte {
	var room [10]byte
	return slices.Insert(dst, start, protowire.AppendVarint(room[:0], uint64(len(dst)-start))...)
}

// appendRepeated does not pack numbers, which every reader must accept.
func appendRepeated(dst []byte, number protowire.Number, element *format.Type, array string) (_ []byte, err error) {
	for _, text := range format.Parts(array) {
		if text == format.Null {
			return nil, errors.New("an element is null, which Protobuf does not allow")
		}
		dst, err = appendField(dst, number, element, text)
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

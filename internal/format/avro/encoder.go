package avro

import (
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Encoder implements format.Encoder. Every value is a union with null, and has
// that as its default, so that columns can come and go.
type Encoder struct {
	// Name is the record's. It and the members' must be identifiers.
	Name string
	Type *format.Type // an object that is Known
}

// Format implements format.Encoder.
func (Encoder) Format() format.Format { return format.Avro }

// Schema implements format.Encoder.
func (e Encoder) Schema() string {
	return string(appendType(nil, e.Type, "sessionizer."+e.Name, map[string]bool{}))
}

var typeNames = map[value.Kind]string{
	value.KindNull: `"string"`, value.KindString: `"string"`, value.KindBool: `"boolean"`, value.KindInt: `"long"`,
	value.KindFloat: `"double"`, value.KindInterval: `"double"`, value.KindTime: `{"type":"long","logicalType":"timestamp-micros"}`,
}

// appendType names a record after its path, which stays the same when others are added.
func appendType(dst []byte, t *format.Type, path string, taken map[string]bool) []byte {
	nullable := func(t *format.Type, path string) []byte {
		return append(appendType(append(dst, `["null",`...), t, path, taken), ']')
	}
	switch {
	case !t.Is(value.KindJSON):
		return append(dst, typeNames[t.Kind]...)
	case !t.IsObject():
		dst = append(dst, `{"type":"array","items":`...)
		return append(nullable(t.Element, path), '}')
	case taken[path]:
		return appendType(dst, t, path+strconv.Itoa(len(taken)), taken)
	}
	taken[path] = true
	dst = append(dst, `{"type":"record","name":"`+path+`","fields":[`...)
	for _, m := range t.Members {
		dst = append(format.Separate(dst), `{"name":"`+m.Name+`","type":`...)
		dst = append(nullable(m.Type, path+"_"+m.Name), `,"default":null}`...)
	}
	return append(dst, "]}"...)
}

// Append implements format.Encoder.
func (e Encoder) Append(dst []byte, object string) ([]byte, error) {
	if dst == nil {
		dst = []byte{} // a record of no bytes is no tombstone
	}
	return appendRecord(dst, e.Type, object)
}

func appendRecord(dst []byte, t *format.Type, object string) ([]byte, error) {
	texts, err := t.MemberTexts(make([]string, 0, 16), object)
	for i, text := range texts {
		dst, err = appendNullable(dst, t.Members[i].Type, text)
		if err != nil {
			return nil, fmt.Errorf("in %s, %w", t.Members[i].Name, err)
		}
	}
	return dst, err
}

func appendNullable(dst []byte, t *format.Type, text string) ([]byte, error) {
	if text == format.Null {
		return append(dst, 0), nil
	}
	dst = binary.AppendVarint(dst, 1)
	if t.IsObject() {
		return appendRecord(dst, t, text)
	}
	switch v, err := t.Read(text); {
	case err != nil:
		return nil, err
	case v.Kind == value.KindJSON:
		return appendArray(dst, t.Element, text)
	case v.Kind == value.KindString:
		return append(binary.AppendVarint(dst, int64(len(v.Text))), v.Text...), nil
	case v.Kind == value.KindFloat:
		return binary.LittleEndian.AppendUint64(dst, uint64(v.Bits)), nil
	case v.Kind == value.KindBool:
		return append(dst, byte(v.Bits)), nil
	default:
		return binary.AppendVarint(dst, v.Bits), nil
	}
}

func appendArray(dst []byte, element *format.Type, array string) (_ []byte, err error) {
	var count int64
	for range format.Parts(array) {
		count++
	}
	if count > 0 {
		dst = binary.AppendVarint(dst, count)
	}
	for _, text := range format.Parts(array) {
		dst, err = appendNullable(dst, element, text)
		if err != nil {
			return nil, err
		}
	}
	return append(dst, 0), nil
}

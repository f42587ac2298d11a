package avro

import (
	"encoding/binary"
	"fmt"
	"strconv"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Encoder implements format.Encoder. Every value is a union of null and its type, and every field has null as its
// default, so that a query can gain and lose columns and its schemas stay compatible.
type Encoder struct {
	// Name is the top-level record's name. It must be an identifier, and so must the name of every member.
	Name string
	// Type must be an object that is Known.
	Type *format.Type
}

// Format implements format.Encoder.
func (Encoder) Format() format.Format { return format.Avro }

// Schema implements format.Encoder.
func (e Encoder) Schema() string {
	return string(appendType(nil, e.Type, "sessionizer."+e.Name, map[string]bool{}))
}

var scalarSchemas = map[value.Kind]string{
	value.KindNull:     `"string"`,
	value.KindString:   `"string"`,
	value.KindBool:     `"boolean"`,
	value.KindInt:      `"long"`,
	value.KindFloat:    `"double"`,
	value.KindInterval: `"double"`,
	value.KindTime:     `{"type":"long","logicalType":"timestamp-micros"}`,
}

// appendType appends a type's schema. It names a record after its path, which stays the same when other members are
// added. taken holds the names of the records so far.
func appendType(dst []byte, t *format.Type, path string, taken map[string]bool) []byte {
	if !t.Is(value.KindJSON) {
		return append(dst, scalarSchemas[t.Kind]...)
	}
	if !t.IsObject() {
		dst = append(dst, `{"type":"array","items":`...)
		dst = appendNullableType(dst, t.Element, path, taken)
		return append(dst, '}')
	}

	for taken[path] {
		path += strconv.Itoa(len(taken))
	}
	taken[path] = true

	dst = append(dst, `{"type":"record","name":"`+path+`","fields":[`...)
	for _, m := range t.Members {
		dst = format.Separate(dst)
		dst = append(dst, `{"name":"`+m.Name+`","type":`...)
		dst = appendNullableType(dst, m.Type, path+"_"+m.Name, taken)
		dst = append(dst, `,"default":null}`...)
	}
	return append(dst, "]}"...)
}

func appendNullableType(dst []byte, t *format.Type, path string, taken map[string]bool) []byte {
	dst = append(dst, `["null",`...)
	dst = appendType(dst, t, path, taken)
	return append(dst, ']')
}

// Encode implements format.Encoder.
func (e Encoder) Encode(dst *format.Records, results *format.Results) {
	for i := range results.Len() {
		object := results.Object(i)
		dst.End(appendRecord(dst.Begin(), e.Type, &object))
	}
}

func appendRecord(dst []byte, t *format.Type, object *format.Datum) ([]byte, error) {
	members, err := t.Arrange(make([]format.Datum, 0, 16), object)
	if err != nil {
		return nil, err
	}
	for i := range members {
		dst, err = appendNullable(dst, t.Members[i].Type, &members[i])
		if err != nil {
			return nil, fmt.Errorf("in %s, %w", t.Members[i].Name, err)
		}
	}
	return dst, nil
}

// appendNullable encodes a datum as the union of null and a type.
func appendNullable(dst []byte, t *format.Type, d *format.Datum) ([]byte, error) {
	if d.IsNull() {
		return append(dst, 0), nil
	}
	dst = binary.AppendVarint(dst, 1)
	if t.IsObject() {
		return appendRecord(dst, t, d)
	}

	v, err := t.Read(d)
	if err != nil {
		return nil, err
	}
	switch v.Kind {
	case value.KindJSON:
		return appendArray(dst, t.Element, d)
	case value.KindString:
		dst = binary.AppendVarint(dst, int64(len(v.Text)))
		return append(dst, v.Text...), nil
	case value.KindFloat:
		return binary.LittleEndian.AppendUint64(dst, uint64(v.Bits)), nil
	case value.KindBool:
		return append(dst, byte(v.Bits)), nil
	default:
		return binary.AppendVarint(dst, v.Bits), nil
	}
}

// appendArray encodes all the elements as one block, and then the empty block that ends an array.
func appendArray(dst []byte, element *format.Type, array *format.Datum) (_ []byte, err error) {
	var count int64
	for range array.Parts() {
		count++
	}
	if count > 0 {
		dst = binary.AppendVarint(dst, count)
	}

	var part format.Datum // declared in the loop, each part would go to the heap
	for part = range array.Parts() {
		dst, err = appendNullable(dst, element, &part)
		if err != nil {
			return nil, err
		}
	}
	return append(dst, 0), nil
}

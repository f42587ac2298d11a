package protobuf

import (
	"math"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// kinds says how each kind of field is written, and what it is read as.
var kinds = map[protoreflect.Kind]struct {
	wire  protowire.Type
	value value.Kind
}{
	protoreflect.BoolKind:     {protowire.VarintType, value.KindBool},
	protoreflect.EnumKind:     {protowire.VarintType, value.KindString},
	protoreflect.Int32Kind:    {protowire.VarintType, value.KindInt},
	protoreflect.Int64Kind:    {protowire.VarintType, value.KindInt},
	protoreflect.Sint32Kind:   {protowire.VarintType, value.KindInt},
	protoreflect.Sint64Kind:   {protowire.VarintType, value.KindInt},
	protoreflect.Uint32Kind:   {protowire.VarintType, value.KindInt},
	protoreflect.Uint64Kind:   {protowire.VarintType, value.KindInt},
	protoreflect.Fixed32Kind:  {protowire.Fixed32Type, value.KindInt},
	protoreflect.Fixed64Kind:  {protowire.Fixed64Type, value.KindInt},
	protoreflect.Sfixed32Kind: {protowire.Fixed32Type, value.KindInt},
	protoreflect.Sfixed64Kind: {protowire.Fixed64Type, value.KindInt},
	protoreflect.FloatKind:    {protowire.Fixed32Type, value.KindFloat},
	protoreflect.DoubleKind:   {protowire.Fixed64Type, value.KindFloat},
	protoreflect.StringKind:   {protowire.BytesType, value.KindString},
	protoreflect.BytesKind:    {protowire.BytesType, value.KindString},
	protoreflect.MessageKind:  {protowire.BytesType, value.KindJSON},
	protoreflect.GroupKind:    {protowire.StartGroupType, value.KindJSON},
}

// fromBits converts a field that is not a string, bytes or a message.
func (f *field) fromBits(bits uint64) value.Value {
	switch f.kind {
	case protoreflect.Int64Kind, protoreflect.Sfixed64Kind:
		return value.Int(int64(bits))
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		return value.Int(int64(int32(bits)))
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		return value.Int(int64(uint32(bits)))
	case protoreflect.Sint32Kind:
		return value.Int(protowire.DecodeZigZag(uint64(uint32(bits))))
	case protoreflect.Sint64Kind:
		return value.Int(protowire.DecodeZigZag(bits))
	case protoreflect.BoolKind:
		return value.Bool(bits != 0)
	case protoreflect.FloatKind:
		return format.Float32(math.Float32frombits(uint32(bits)))
	case protoreflect.DoubleKind:
		return value.Float(math.Float64frombits(bits))
	case protoreflect.EnumKind:
		if symbol, ok := f.symbols[int32(bits)]; ok {
			return symbol
		}
		return value.Int(int64(int32(bits)))
	}

	// Only uint64 and fixed64 are left.
	if bits > math.MaxInt64 {
		return value.FloatFromJSON(strconv.FormatUint(bits, 10))
	}
	return value.Int(int64(bits))
}

// convertDefault converts the default that the field's descriptor gives.
func (f *field) convertDefault(v protoreflect.Value) value.Value {
	switch v := v.Interface().(type) {
	case string:
		return value.String(v)
	case []byte:
		return new(format.Row).Binary(v)
	case bool:
		return value.Bool(v)
	case int32:
		return value.Int(int64(v))
	case int64:
		return value.Int(v)
	case uint32:
		return f.fromBits(uint64(v))
	case uint64:
		return f.fromBits(v)
	case protoreflect.EnumNumber:
		return f.fromBits(uint64(v))
	case float32:
		return format.Float32(v)
	case float64:
		return value.Float(v)
	}
	return value.Null
}

// scalar reads a field that is not repeated, and is not a message that occurs.
func (r *reader) scalar(f *field, list occurrenceList) value.Value {
	switch {
	case list.empty():
		return f.absent
	case f.wire != protowire.BytesType:
		return f.fromBits(r.occurrences[list.last].bits)
	case f.kind == protoreflect.BytesKind:
		return r.row.Binary(r.bytes(list))
	}

	text := value.FromUTF8(value.Borrow(r.bytes(list)))
	if text.IsRepaired() {
		r.repaired = true
	}
	return text
}

package protobuf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Encoder implements format.Encoder. It writes NULL as a field that is not set.
type Encoder struct {
	schema      string
	otherSchema string
	object      *format.Type
	numbers     fieldNumbers
}

// fieldNumbers has the number of each member of the top-level object.
// It is nil for a nested object, whose members are numbered from 1.
type fieldNumbers []protowire.Number

func (n fieldNumbers) of(member int) protowire.Number {
	if n == nil {
		return protowire.Number(member + 1)
	}
	return n[member]
}

// cappedNumber is the number of the member format.CappedName. It is beyond any column's number, so that a schema can
// gain that member and keep its other numbers.
const cappedNumber = 1_000_000

// NewEncoder returns an encoder of an object type, which must be Known. A member that is listed in fixed has its
// position there, counted from 1, as its number. The other members take the numbers after those, in order.
func NewEncoder(name string, object *format.Type, fixed ...string) (*Encoder, error) {
	var numbers fieldNumbers
	lastNumber := len(fixed)
	for _, m := range object.Members {
		number := slices.Index(fixed, m.Name) + 1
		if m.Type == format.CappedType {
			number = cappedNumber
		} else if number == 0 {
			lastNumber++
			number = lastNumber
		}
		numbers = append(numbers, protowire.Number(number))
	}

	schema, err := proto3Syntax.schemaText(name, object, numbers)
	if err != nil {
		return nil, err
	}
	e := &Encoder{schema: schema, object: object, numbers: numbers}
	if needsProto2(object) {
		e.otherSchema = schema
		e.schema, err = proto2Syntax.schemaText(name, object, numbers)
	}
	return e, err
}

// Format implements format.Encoder.
func (*Encoder) Format() format.Format { return format.Protobuf }

// Schema implements format.Encoder.
func (e *Encoder) Schema() string { return e.schema }

// OtherSchema returns the schema in proto3 if Schema is in proto2, and otherwise "". A subject that began in proto3
// may have to stay in it.
func (e *Encoder) OtherSchema() string { return e.otherSchema }

// Encode implements format.Encoder.
func (e *Encoder) Encode(dst *format.Records, results *format.Results) {
	for i := range results.Len() {
		object := results.Object(i)
		dst.End(appendFields(dst.Begin(), e.object, e.numbers, &object))
	}
}

func appendFields(dst []byte, t *format.Type, numbers fieldNumbers, object *format.Datum) ([]byte, error) {
	members, err := t.Arrange(make([]format.Datum, 0, 16), object)
	if err != nil {
		return nil, err
	}
	for i := range members {
		if members[i].IsNull() {
			continue
		}
		dst, err = appendField(dst, numbers.of(i), t.Members[i].Type, &members[i])
		if err != nil {
			return nil, fmt.Errorf("in %s, %w", t.Members[i].Name, err)
		}
	}
	return dst, nil
}

// appendField encodes a datum other than NULL as a field of a type.
func appendField(dst []byte, number protowire.Number, t *format.Type, d *format.Datum) ([]byte, error) {
	if t.IsObject() {
		return appendMessage(dst, number, t, d)
	}

	v, err := t.Read(d)
	if err != nil {
		return nil, err
	}
	switch v.Kind {
	case value.KindJSON:
		return appendRepeated(dst, number, t.Element, d)
	case value.KindString:
		dst = protowire.AppendTag(dst, number, protowire.BytesType)
		return protowire.AppendString(dst, v.Text), nil
	case value.KindFloat:
		dst = protowire.AppendTag(dst, number, protowire.Fixed64Type)
		return protowire.AppendFixed64(dst, uint64(v.Bits)), nil
	case value.KindTime:
		return appendTimestamp(dst, number, time.UnixMicro(v.Bits)), nil
	default:
		return appendInteger(dst, number, v.Bits), nil
	}
}

func appendMessage(dst []byte, number protowire.Number, t *format.Type, object *format.Datum) ([]byte, error) {
	dst = protowire.AppendTag(dst, number, protowire.BytesType)
	start := len(dst)
	dst, err := appendFields(dst, t, nil, object)
	if err != nil {
		return nil, err
	}
	return insertLength(dst, start), nil
}

func appendTimestamp(dst []byte, number protowire.Number, t time.Time) []byte {
	dst = protowire.AppendTag(dst, number, protowire.BytesType)
	start := len(dst)
	dst = appendInteger(dst, secondsNumber, t.Unix())
	dst = appendInteger(dst, nanosNumber, int64(t.Nanosecond()))
	return insertLength(dst, start)
}

func appendInteger(dst []byte, number protowire.Number, n int64) []byte {
	dst = protowire.AppendTag(dst, number, protowire.VarintType)
	return protowire.AppendVarint(dst, uint64(n))
}

// insertLength puts the length of dst[start:] before those bytes.
func insertLength(dst []byte, start int) []byte {
	var buffer [binary.MaxVarintLen64]byte
	length := protowire.AppendVarint(buffer[:0], uint64(len(dst)-start))
	return slices.Insert(dst, start, length...)
}

// appendRepeated writes each element as a field of its own. Every reader must accept numbers that are not packed.
func appendRepeated(
	dst []byte, number protowire.Number, element *format.Type, array *format.Datum,
) (_ []byte, err error) {
	var part format.Datum // declared in the loop, each part would go to the heap
	for part = range array.Parts() {
		if part.IsNull() {
			return nil, errors.New("an element is null, which Protobuf does not allow")
		}
		dst, err = appendField(dst, number, element, &part)
		if err != nil {
			return nil, err
		}
	}
	return dst, nil
}

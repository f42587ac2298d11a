package json

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// PlainEncoder is the format.Encoder of format.JSON or, if it has a Type, of format.JSONSchema.
// It writes each result as an object, and does not hold the result to the Type.
type PlainEncoder struct {
	Type *format.Type
	Open bool // whether objects may have members that Type does not list
}

// Format implements format.Encoder.
func (e PlainEncoder) Format() format.Format {
	if e.Type == nil {
		return format.JSON
	}
	return format.JSONSchema
}

// Schema implements format.Encoder. The schema forbids other members where it can, because a registry lets only
// such a closed schema gain members later.
func (e PlainEncoder) Schema() string {
	if e.Type == nil {
		return ""
	}
	text := []byte(`{"$schema":"http://json-schema.org/draft-07/schema#","type":"object",`)
	text = appendProperties(text, e.Type)
	if !e.Open {
		text = append(text, `,"additionalProperties":false`...)
	}
	return string(append(text, '}'))
}

// Encode implements format.Encoder.
func (PlainEncoder) Encode(dst *format.Records, results *format.Results) {
	w := newResultWriter(make([]columnWriter, 0, 16), results, 0, results.Len())
	for i := range results.Len() {
		dst.End(w.append(dst.Begin(), i), nil)
	}
}

func appendProperties(dst []byte, object *format.Type) []byte {
	dst = append(dst, `"properties":{`...)
	for _, m := range object.Members {
		dst = format.Separate(dst)
		dst = value.AppendQuoted(dst, m.Name)
		dst = append(dst, ':')
		dst = appendSchema(dst, m.Type)
	}
	return append(dst, '}')
}

// typeNames has JSON Schema's name for every type but an object.
var typeNames = map[value.Kind]string{
	value.KindBool:     "boolean",
	value.KindInt:      "integer",
	value.KindFloat:    "number",
	value.KindInterval: "number",
	value.KindString:   "string",
	value.KindTime:     "string",
	value.KindJSON:     "array",
}

// appendSchema appends the schema of a value that may be null. The schema of an unknown type allows anything.
func appendSchema(dst []byte, t *format.Type) []byte {
	if t == nil || t.Is(value.KindNull) {
		return append(dst, "{}"...)
	}

	name := typeNames[t.Kind]
	if t.IsObject() {
		name = "object"
	}
	dst = append(dst, `{"type":["`+name+`","null"]`...)
	switch {
	case t.IsObject():
		dst = append(dst, ',')
		dst = appendProperties(dst, t)
	case t.Is(value.KindJSON):
		dst = append(dst, `,"items":`...)
		dst = appendSchema(dst, t.Element)
	case t.Is(value.KindTime):
		dst = append(dst, `,"format":"date-time"`...)
	}
	return append(dst, '}')
}

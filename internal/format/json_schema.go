package format

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// PlainEncoder is the Encoder of JSON, and of JSONSchema if it has a Type.
type PlainEncoder struct {
	Type *Type
	Open bool // whether objects may have more members than the Type
}

// Format implements Encoder.
func (e PlainEncoder) Format() Format {
	if e.Type == nil {
		return JSON
	}
	return JSONSchema
}

// Schema implements Encoder. It is closed if it can be, since a registry lets only such a one gain members.
func (e PlainEncoder) Schema() string {
	if e.Type == nil {
		return ""
	}
	text := appendProperties([]byte(`{"$schema":"http://json-schema.org/draft-07/schema#","type":"object",`), e.Type)
	if !e.Open {
		text = append(text, `,"additionalProperties":false`...)
	}
	return string(append(text, '}'))
}

// Append implements Encoder.
func (PlainEncoder) Append(dst []byte, object string) ([]byte, error) {
	return append(dst, object...), nil
}

func appendProperties(dst []byte, t *Type) []byte {
	dst = append(dst, `"properties":{`...)
	for _, m := range t.Members {
		dst = appendSchema(append(value.AppendQuoted(Separate(dst), m.Name), ':'), m.Type)
	}
	return append(dst, '}')
}

var jsonTypes = map[value.Kind]string{
	value.KindBool: "boolean", value.KindInt: "integer", value.KindFloat: "number", value.KindInterval: "number",
	value.KindString: "string", value.KindTime: "string", value.KindJSON: "array",
}

func appendSchema(dst []byte, t *Type) []byte {
	if t == nil || t.Is(value.KindNull) {
		return append(dst, "{}"...)
	}
	name := jsonTypes[t.Kind]
	if t.IsObject() {
		name = "object"
	}
	dst = append(dst, `{"type":["`+name+`","null"]`...)
	switch {
	case t.IsObject():
		dst = appendProperties(append(dst, ','), t)
	case t.Is(value.KindJSON):
		dst = appendSchema(append(dst, `,"items":`...), t.Element)
	case t.Is(value.KindTime):
		dst = append(dst, `,"format":"date-time"`...)
	}
	return append(dst, '}')
}

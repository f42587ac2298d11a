package format

import (
	"fmt"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Encoder is an output format. It is immutable.
type Encoder interface {
	Format() Format
	// Schema returns the schema's text for the registry, or "" if the format has no schema.
	Schema() string
	// Encode adds one record for each result, or an error that says which part of the result does not fit the schema.
	Encode(dst *Records, results *Results)
}

// TextEncoder is the Encoder of RawString. It writes the text of an object's first member.
type TextEncoder struct{ Type *Type }

// Format implements Encoder.
func (TextEncoder) Format() Format { return RawString }

// Schema implements Encoder.
func (TextEncoder) Schema() string { return "" }

// Encode implements Encoder. A null member gives a tombstone.
func (e TextEncoder) Encode(dst *Records, results *Results) {
	for i := range results.Len() {
		dst.End(e.appendText(dst.Begin(), results.Object(i)))
	}
}

func (e TextEncoder) appendText(dst []byte, object Datum) ([]byte, error) {
	name := e.Type.Members[0].Name
	if len(object.parts) == 0 || Unquote(object.parts[0].Label) != name {
		return nil, fmt.Errorf("the row has no %s", name)
	}

	member := object.parts[0]
	switch {
	case member.IsNull():
		return nil, nil
	case member.Value.Kind == value.KindString && utf8.ValidString(member.Value.Text):
		return append(dst, member.Value.Text...), nil
	}
	return ValueOf(member.JSON()).AppendText(dst), nil
}

package format

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Encoder converts results, or their keys, from JSON to an output format. It is immutable.
type Encoder interface {
	Format() Format
	// Schema returns the schema's text for the registry, or "" if the format has no schema.
	Schema() string
	// Append encodes an object of the Encoder's type, or says which part of the object does not fit the type.
	// It returns nil for a tombstone.
	Append(dst []byte, object string) ([]byte, error)
}

// MemberTexts appends to texts, which must be empty, the JSON of each member of an object type in the type's order.
// A member that the object lacks is Null.
func (t *Type) MemberTexts(texts []string, object string) ([]string, error) {
	if object[0] != '{' {
		return nil, mismatchError(object, "an object")
	}
	for range t.Members {
		texts = append(texts, Null)
	}

	next := 0 // Members usually come in the type's order.
	for quoted, text := range Parts(object) {
		name := Unquote(quoted)
		if next == len(t.Members) || t.Members[next].Name != name {
			next = slices.IndexFunc(t.Members, func(m Member) bool { return m.Name == name })
			if next < 0 {
				return nil, fmt.Errorf("the schema has no member %.40s", quoted)
			}
		}
		texts[next] = text
		next++
	}
	return texts, nil
}

// Read converts JSON other than null to a value of the type's kind. An interval becomes a float, and any JSON can
// become text.
func (t *Type) Read(text string) (value.Value, error) {
	v := ValueOf(text)
	switch t.Kind {
	case value.KindBool:
		if v.Kind != value.KindBool {
			return v, mismatchError(text, "a boolean")
		}
		return v, nil
	case value.KindInt:
		n, fits := v.Integer()
		if !fits || !isWholeNumber(v) {
			return v, mismatchError(text, "an integer of 64 bits")
		}
		return value.Int(n), nil
	case value.KindFloat, value.KindInterval:
		if v.Kind != value.KindInt && v.Kind != value.KindFloat {
			return v, mismatchError(text, "a number")
		}
		if t.Decimal && !survivesAsDouble(v) {
			return v, fmt.Errorf("%.40s has more digits than a double; "+
				"CAST(... AS VARCHAR) keeps them, and CAST(... AS DOUBLE) rounds", text)
		}
		return value.Value{Kind: value.KindFloat, Bits: int64(math.Float64bits(v.Float64()))}, nil
	case value.KindTime:
		micros, ok := v.Timestamp()
		if !ok {
			return v, mismatchError(text, "a time")
		}
		return value.Time(micros), nil
	case value.KindJSON:
		if !IsArray(v) {
			return v, mismatchError(text, "an array")
		}
		return v, nil
	default:
		return value.String(strings.ToValidUTF8(v.String(), "\uFFFD")), nil
	}
}

func isWholeNumber(v value.Value) bool {
	if v.Kind != value.KindFloat {
		return v.Kind == value.KindInt
	}
	d, exact := v.Decimal()
	return exact && d.IsWhole()
}

// survivesAsDouble reports false for a whole number, such as an id, that a double would turn into its neighbour.
func survivesAsDouble(number value.Value) bool {
	d, exact := number.Decimal()
	if !exact || !d.IsWhole() || math.Abs(number.Float64()) < 1<<53 {
		return true
	}
	roundTrip, _ := decimal.FromFloat(number.Float64())
	return roundTrip == d
}

func mismatchError(text, wanted string) error { return fmt.Errorf("%.40s is not %s", text, wanted) }

// TextEncoder is the Encoder of RawString. It writes the text of an object's first member.
type TextEncoder struct{ Type *Type }

// Format implements Encoder.
func (TextEncoder) Format() Format { return RawString }

// Schema implements Encoder.
func (TextEncoder) Schema() string { return "" }

// Append implements Encoder. A null member gives a tombstone.
func (e TextEncoder) Append(dst []byte, object string) ([]byte, error) {
	name := e.Type.Members[0].Name
	for quoted, text := range Parts(object) {
		if Unquote(quoted) != name {
			break
		}
		if text == Null {
			return nil, nil
		}
		return ValueOf(text).AppendText(dst), nil
	}
	return nil, fmt.Errorf("the row has no %s", name)
}

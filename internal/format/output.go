package format

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Encoder turns results, or their keys, from JSON into another format. It is immutable.
type Encoder interface {
	Format() Format
	// Schema is the text for the registry, or empty if the format has none.
	Schema() string
	// Append writes an object of the Encoder's Type, or says which part does not fit. It returns nil for a tombstone.
	Append(dst []byte, object string) ([]byte, error)
}

// PaneType is that of a result's _pane.
var PaneType = ObjectOf(
	Member{Name: "index", Type: TypeOf(value.KindInt)}, Member{Name: "timing", Type: TypeOf(value.KindString)},
	Member{Name: "replaces", Type: ArrayOf(TypeOf(value.KindString))},
)

// CappedName is the member of a result that lists its columns with the mark value.Capped.
const CappedName = "_capped"

// CappedType is that member's, and no other's.
var CappedType = ArrayOf(TypeOf(value.KindString))

// Null is how JSON writes NULL.
const Null = "null"

// MemberTexts appends the JSON of each member of the Type that is an object, in its order.
func (t *Type) MemberTexts(texts []string, object string) ([]string, error) {
	if object[0] != '{' {
		return nil, misfit(object, "an object")
	}
	for range t.Members {
		texts = append(texts, Null)
	}
	next := 0
	for quoted, text := range Parts(object) {
		if name := unquoted(quoted); next == len(t.Members) || t.Members[next].Name != name {
			next = slices.IndexFunc(t.Members, func(m Member) bool { return m.Name == name })
			if next < 0 {
				return nil, fmt.Errorf("the schema has no member %.40s", quoted)
			}
		}
		texts[next] = text
		next = next + 1
	}
	return texts, nil
}

// Read reads JSON that is not null as a value of the Type's kind. An interval is a
// float, and anything can be text.
func (t *Type) Read(text string) (value.Value, error) {
	switch v := ValueOf(text); t.Kind {
	case value.KindBool:
		if v.Kind != value.KindBool {
			return v, misfit(text, "a boolean")
		}
		return v, nil
	case value.KindInt:
		n, ok := v.Integer()
		if d, exact := v.Decimal(); !ok || v.Kind != value.KindInt && (v.Kind != value.KindFloat || !exact || !d.IsWhole()) {
			return v, misfit(text, "an integer of 64 bits")
		}
		return value.Int(n), nil
	case value.KindFloat, value.KindInterval:
		if v.Kind != value.KindInt && v.Kind != value.KindFloat {
			return v, misfit(text, "a number")
		}
		if t.Decimal && !survivesAsDouble(v) {
			return v, fmt.Errorf("%.40s has more digits than a double; CAST(... AS VARCHAR) keeps them, and CAST(... AS DOUBLE) rounds", text)
		}
		return value.Value{Kind: value.KindFloat, Bits: int64(math.Float64bits(v.Float64()))}, nil
	case value.KindTime:
		micros, ok := v.Timestamp()
		if !ok {
			return v, misfit(text, "a time")
		}
		return value.Time(micros), nil
	case value.KindJSON:
		if !IsArray(v) {
			return v, misfit(text, "an array")
		}
		return v, nil
	default:
		return value.String(strings.ToValidUTF8(v.String(), "\uFFFD")), nil
	}
}

// survivesAsDouble reports false for a whole number, such as an id, that would come back as its neighbour.
func survivesAsDouble(number value.Value) bool {
	d, exact := number.Decimal()
	if !exact || !d.IsWhole() || math.Abs(number.Float64()) < 1<<53 {
		return true
	}
	back, _ := decimal.FromFloat(number.Float64())
	return back == d
}

func misfit(text, wanted string) error { return fmt.Errorf("%.40s is not %s", text, wanted) }

// TextEncoder is the Encoder of RawString. It writes the first member.
type TextEncoder struct{ Type *Type }

// Format implements Encoder.
func (TextEncoder) Format() Format { return RawString }

// Schema implements Encoder.
func (TextEncoder) Schema() string { return "" }

// Append implements Encoder.
func (e TextEncoder) Append(dst []byte, object string) ([]byte, error) {
	for quoted, text := range Parts(object) {
		if unquoted(quoted) != e.Type.Members[0].Name {
			break
		}
		if text == Null {
			return nil, nil
		}
		return ValueOf(text).AppendText(dst), nil
	}
	return nil, fmt.Errorf("the row has no %s", e.Type.Members[0].Name)
}

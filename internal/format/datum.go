package format

import (
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Datum is a result, or a part of one, for a format that walks through it. The zero Datum is NULL.
//
// A column's value is a Datum of its own kind. Inside a column's object or array, which is JSON text, every Datum has
// value.KindJSON and the text of one JSON value of any sort.
type Datum struct {
	Label string // the name of a member, as a JSON string
	Value value.Value
	// parts has the members or the elements, unless the Value has them as text. The Value is then {} or [].
	parts []Datum
}

func objectDatum(label string, members []Datum) Datum {
	return Datum{Label: label, Value: value.JSON("{}"), parts: members}
}

func arrayDatum(label string, elements []Datum) Datum {
	return Datum{Label: label, Value: value.JSON("[]"), parts: elements}
}

// IsNull reports whether the datum is NULL.
func (d *Datum) IsNull() bool {
	return d.Value.IsNull() || d.Value.Kind == value.KindJSON && d.Value.Text == Null
}

// Parts yields the members of an object, or the elements of an array.
func (d *Datum) Parts() iter.Seq[Datum] {
	return func(yield func(Datum) bool) {
		for _, part := range d.parts {
			if !yield(part) {
				return
			}
		}
		for label, text := range Parts(d.Value.Text) {
			if !yield(Datum{Label: label, Value: value.JSON(text)}) {
				return
			}
		}
	}
}

// JSON returns the datum as JSON.
func (d *Datum) JSON() string {
	v := d.Value
	switch {
	case len(d.parts) > 0:
		texts := make([]string, len(d.parts))
		for i := range d.parts {
			texts[i] = d.parts[i].JSON()
			if label := d.parts[i].Label; label != "" {
				texts[i] = label + ":" + texts[i]
			}
		}
		return v.Text[:1] + strings.Join(texts, ",") + v.Text[1:]
	case v.Text != "" && (v.Kind == value.KindJSON || v.Kind == value.KindFloat):
		return v.Text
	}
	return value.Borrow(v.AppendJSON(nil))
}

// Arrange appends to members, which must be empty, each member of an object in the order of an object type.
// A member that the object lacks is NULL.
func (t *Type) Arrange(members []Datum, object *Datum) ([]Datum, error) {
	if !IsObject(object.Value) {
		return nil, mismatchError(object.JSON(), "an object")
	}
	members = append(members, make([]Datum, len(t.Members))...)

	next := 0 // Members usually come in the type's order.
	for member := range object.Parts() {
		name := Unquote(member.Label)
		if next == len(t.Members) || t.Members[next].Name != name {
			next = slices.IndexFunc(t.Members, func(m Member) bool { return m.Name == name })
			if next < 0 {
				return nil, fmt.Errorf("the schema has no member %.40s", member.Label)
			}
		}
		members[next] = member
		next++
	}
	return members, nil
}

// Read converts a datum other than NULL to a value of the type's kind. An interval becomes a float, and anything can
// become text. The answer is always that for the datum's JSON, so that all formats agree on a result.
func (t *Type) Read(d *Datum) (value.Value, error) {
	if v, ok := t.readTyped(d.Value); ok {
		return v, nil
	}
	return t.readJSON(d.JSON())
}

// readTyped is Read for the values that JSON carries unchanged, which nearly all are. It reports false for others.
func (t *Type) readTyped(v value.Value) (value.Value, bool) {
	switch t.Kind {
	case value.KindBool, value.KindInt:
		return v, v.Kind == t.Kind && v.Text == ""
	case value.KindFloat, value.KindInterval:
		x := v.Float64()
		if v.Kind == value.KindInterval {
			x = float64(v.Bits) / timetext.Second
		}
		isNumber := v.Kind == value.KindInt || v.Kind == value.KindFloat || v.Kind == value.KindInterval
		isNegativeZero := x == 0 && v.Bits != 0
		return value.Float(x), isNumber && v.Text == "" && math.Abs(x) < 1<<53 && !isNegativeZero
	case value.KindTime:
		return value.Time(v.Bits), v.Kind == value.KindTime && timetext.InRange(v.Bits)
	case value.KindJSON:
		return v, IsArray(v)
	default:
		return value.String(v.Text), v.Kind == value.KindString && utf8.ValidString(v.Text)
	}
}

// readJSON is Read for the JSON of a datum.
func (t *Type) readJSON(text string) (value.Value, error) {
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
	case value.KindJSON: // readTyped has taken any array
		return v, mismatchError(text, "an array")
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

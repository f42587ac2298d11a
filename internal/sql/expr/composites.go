package expr

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// The operators that build arrays and objects, and take them apart.
const (
	// Array takes the elements.
	Array = "ARRAY"
	// Object takes a constant name and a value for each member.
	Object = "OBJECT"
	// Element takes an array and an index, or an object and a name. A negative index counts from the end.
	Element = "ELEMENT"
)

// appendPart appends a value as an element, or as a member after its name. JSON cannot say that a string is a number
// with separators, so such a string becomes the number.
func appendPart(text []byte, v value.Value) []byte {
	if v.IsFormatted() {
		v = v.Number()
	}
	return v.AppendJSON(text)
}

// builtJSON is like builtText, for an array or an object that lacks only its closing bracket.
func builtJSON(scratch *[]byte, text []byte, closing byte) value.Value {
	if built := builtText(scratch, append(text, closing)); !built.IsNull() {
		return value.JSON(built.Text)
	}
	return value.Null
}

func buildArray(scratch *[]byte, args []value.Value) value.Value {
	text := append(*scratch, '[')
	for i := 0; i < len(args) && len(text) <= maxTextBytes; i++ {
		text = appendPart(format.Separate(text), args[i])
	}
	return builtJSON(scratch, text, ']')
}

func buildObject(scratch *[]byte, args []value.Value) value.Value {
	text := append(*scratch, '{')
	for i := 0; i+1 < len(args) && len(text) <= maxTextBytes; i += 2 {
		text = value.AppendQuoted(format.Separate(text), args[i].Text)
		text = appendPart(append(text, ':'), args[i+1])
	}
	return builtJSON(scratch, text, '}')
}

func toJSON(scratch *[]byte, args []value.Value) value.Value {
	return builtText(scratch, appendPart(*scratch, args[0]))
}

// restoreKind undoes what JSON has done to a part of a known type: it has made a string of a time, and a number of an
// interval.
func restoreKind(part value.Value, t *format.Type) value.Value {
	switch {
	case t.Is(value.KindTime) && part.Kind == value.KindString:
		if micros, ok := part.Timestamp(); ok {
			return value.Time(micros)
		}
	case t.Is(value.KindInterval) && !part.IsNull():
		if micros, ok := part.Duration(); ok {
			return value.Interval(micros)
		}
	}
	return part
}

// entering implements a function that gives a part of an array or an object.
func entering(returns typeRule, enter func(composite, subscript value.Value) value.Value) implementation {
	return prepared(func(s *site) (kernel, error) {
		if s.args[1].Type.Is(value.KindBool) {
			return nil, badArgument(1, "an index is a whole number; to pick an element by its fields, "+
				"write a condition such as [type = 'page']")
		}

		t := returns(s.args)
		others := otherNames(s.args[0], s.args[1])
		return func(_ *[]byte, args []value.Value) value.Value {
			part := enter(args[0], args[1])
			for i := 0; part.IsNull() && i < len(others); i++ {
				part = enter(args[0], value.String(others[i]))
			}
			return restoreKind(part, t)
		}, nil
	})
}

// otherNames returns the further names that a schema gives the member of a constant name, as Protobuf does userId to
// user_id.
func otherNames(object, name *Expr) []string {
	written, isConstant := name.Value()
	if !isConstant || !object.Type.IsObject() {
		return nil
	}
	member := object.Type.Member(written.Text)
	if member == nil {
		return nil
	}
	names := append([]string{member.Name}, member.Aliases...)
	meansAnother := func(other string) bool { return other == written.Text || object.Type.Member(other) != member }
	return slices.DeleteFunc(names, meansAnother)
}

func namedMember(object, name value.Value) value.Value {
	return format.Enter(object, format.Step{Name: name.String()})
}

func elementOf(composite, subscript value.Value) value.Value {
	if !format.IsArray(composite) {
		return namedMember(composite, subscript)
	}
	index, ok := readIndex(subscript)
	if !ok {
		return value.Null
	}
	if index < 0 {
		index += countParts(composite)
	}
	for _, text := range format.Parts(composite.Text) {
		if index == 0 {
			return format.ValueOf(text)
		}
		index--
	}
	return value.Null
}

// readIndex reports false unless a value is a whole number.
func readIndex(v value.Value) (int, bool) {
	n, ok := v.Integer()
	isWhole := ok && v.Kind != value.KindBool && v.Number().Float64() == float64(n)
	return int(n), isWhole
}

func countParts(composite value.Value) (count int) {
	for range format.Parts(composite.Text) {
		count++
	}
	return count
}

// explainIndex blames an index that is no whole number, and a value that has no parts. A part that is absent is no
// Loss. Nor is any NULL from a constant index such as [0], which is a step of a path, as it is in a field.
func explainIndex(s *site, args []value.Value) (record.Concern, value.Value) {
	index := args[1]
	position, isWhole := readIndex(index)
	isPathStep := s.args[1].isConstant() && isWhole && position >= 0
	switch {
	case isPathStep || args[0].IsNull() || index.IsNull():
		return "", value.Null
	case args[0].Kind != value.KindJSON:
		return record.NoArray, args[0]
	case isWhole || format.IsObject(args[0]):
		return "", value.Null
	case index.Kind == value.KindBool:
		return record.NotANumber, index
	}
	return explainRange(s, args[1:])
}

// explainSize explains a function that gives NULL only for a result that is too long, whatever its arguments.
func explainSize(_ *site, args []value.Value) (record.Concern, value.Value) {
	return record.TooLong, args[len(args)-1]
}

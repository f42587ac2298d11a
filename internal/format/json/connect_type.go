package json

import (
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// connectType is the part of a Kafka Connect schema that leads to logical types. A nil connectType has none.
type connectType struct {
	logical logicalDecoder
	fields  map[string]*connectType // a struct's fields
	items   *connectType            // an array's items
	values  *connectType            // the values of a map with string keys, which is written as an object
	entry   []*connectType          // the key and the value of any other map, which is written as an array of pairs
}

func member(object value.Value, name string) value.Value {
	return format.Enter(object, format.Step{Name: name})
}

func parseConnectType(schema value.Value) *connectType {
	name := member(schema, "name").Text
	if name == connectDecimalName {
		scale := member(member(schema, "parameters"), "scale")
		return &connectType{logical: scaledDecimal(scale)}
	}
	if decoder := logicalDecoders[name]; decoder != nil {
		return &connectType{logical: decoder}
	}

	switch member(schema, "type").Text {
	case "struct":
		return parseConnectStruct(member(schema, "fields"))
	case "array":
		if items := parseConnectType(member(schema, "items")); items != nil {
			return &connectType{items: items}
		}
	case "map":
		keys := parseConnectType(member(schema, "keys"))
		values := parseConnectType(member(schema, "values"))
		if keys != nil || values != nil {
			pair := &connectType{entry: []*connectType{keys, values}}
			return &connectType{values: values, items: pair}
		}
	}
	return nil
}

func parseConnectStruct(fields value.Value) *connectType {
	if !format.IsArray(fields) {
		return nil
	}

	t := &connectType{fields: map[string]*connectType{}}
	for _, text := range format.Parts(fields.Text) {
		field := format.ValueOf(text)
		if fieldType := parseConnectType(field); fieldType != nil {
			t.fields[member(field, "field").Text] = fieldType
		}
	}
	if len(t.fields) == 0 {
		return nil
	}
	return t
}

// at returns the type of a member or an element.
func (t *connectType) at(step format.Step) *connectType {
	switch {
	case !step.IsIndex && t.fields != nil:
		return t.fields[step.Name]
	case !step.IsIndex:
		return t.values
	case step.Index < len(t.entry):
		return t.entry[step.Index]
	}
	return t.items
}

// decodeSelected decodes, in place, the values that a Row holds for a Selection and its descendants.
func (t *connectType) decodeSelected(s *format.Selection, row *format.Row) {
	if t == nil {
		return
	}
	if s.Wanted() {
		row.Values[s.Capture] = t.decode(row.Values[s.Capture], row)
	}
	for name, child := range s.Members {
		t.at(format.Step{Name: name}).decodeSelected(child, row)
	}
	for index, child := range s.Elements {
		t.at(format.Step{Index: index, IsIndex: true}).decodeSelected(child, row)
	}
}

// decode returns a value with the logical types in it decoded, at any depth.
func (t *connectType) decode(v value.Value, row *format.Row) value.Value {
	if t.logical != nil {
		if decoded, ok := t.logical(v, row); ok {
			return decoded
		}
		return v
	}
	if v.Kind == value.KindJSON {
		v.Text = t.decodeComposite(v.Text, row)
	}
	return v
}

// decodeComposite rewrites an object or an array. A short decimal can decode to thousands of digits, so the rest is
// only copied once the text has grown too long.
func (t *connectType) decodeComposite(composite string, row *format.Row) string {
	decoded := make([]byte, 0, len(composite))
	decoded = append(decoded, composite[0])

	index := 0
	for name, text := range format.Parts(composite) {
		decoded = format.Separate(decoded)
		step := format.Step{Index: index, IsIndex: true}
		if name != "" {
			step = format.Step{Name: format.Unquote(name)}
			decoded = append(decoded, name...)
			decoded = append(decoded, ':')
		}
		if partType := t.at(step); partType != nil && len(decoded) <= 2*record.MaxBytes {
			decoded = appendDecoded(decoded, partType.decode(format.ValueOf(text), row))
		} else {
			decoded = append(decoded, text...)
		}
		index++
	}

	decoded = append(decoded, composite[len(composite)-1])
	return value.Borrow(decoded)
}

// appendDecoded appends a value as JSON. A time that states no zone is written without one, for AT TIME ZONE.
func appendDecoded(dst []byte, v value.Value) []byte {
	if v.Kind == value.KindTime && v.Text != "" {
		return value.AppendQuoted(dst, v.Text)
	}
	return v.AppendJSON(dst)
}

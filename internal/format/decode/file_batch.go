package decode

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// takeColumns is Decode for consecutive records whose fields the file's batch has already.
func (d *Decoder) takeColumns(from record.Partition, records []record.Record) {
	if len(records) == 0 {
		return
	}
	first := int(records[0].Offset - d.file.FirstOffset)
	for i, field := range d.fields {
		if isValueField(field) {
			d.columns[i].AppendAll(d.file.Columns[i].Slice(first, first+len(records)))
		} else {
			appendMetadata(&d.columns[i], &d.fields[i], from, records)
		}
	}

	d.seen.records += int64(len(records))
	for i, isSeen := range d.file.Seen {
		if isSeen {
			d.seen.note(i)
		}
	}
	for _, name := range d.file.Names {
		d.seen.sampledPaths[name] = true
	}
}

// addConstants puts the file's constants into the decoded columns.
func (d *Decoder) addConstants() {
	constants := d.file.Constants
	for _, constant := range constants {
		d.seen.sampledPaths[format.Path{{Name: constant.Name}}.String()] = true
	}

	var object []byte
	for i, field := range d.fields {
		constant, isConstant := constantOf(field, constants)
		switch {
		case field.Part == format.FromRecord:
			d.rewrite(&d.columns[i], func(v value.Value) value.Value {
				object = format.AppendWithConstants(object[:0], v.Text, constants)
				v.Text = value.Borrow(object)
				return v
			})
		case isConstant && field.Presence:
			d.rewrite(&d.columns[i], func(value.Value) value.Value { return value.Bool(true) })
		case isConstant:
			d.seen.note(i)
			d.rewrite(&d.columns[i], func(v value.Value) value.Value {
				if v.IsNull() {
					return constant
				}
				return v
			})
		}
	}
}

// constantOf returns the value of the constant that a field names, if there is one.
func constantOf(field format.Field, constants []format.Constant) (value.Value, bool) {
	path := field.Path
	if field.Qualified {
		path = path[1:]
	}
	if field.Part != format.FromValue || len(path) != 1 {
		return value.Null, false
	}

	i := slices.IndexFunc(constants, func(c format.Constant) bool { return c.IsNamed(path[0].Name) })
	if i < 0 {
		return value.Null, false
	}
	return constants[i].Value, true
}

// rewrite replaces each value of a column, except in the rows that are unread.
func (d *Decoder) rewrite(c *column.Column, replace func(value.Value) value.Value) {
	old := *c
	*c = d.spare
	c.Reset()
	d.spare = old

	unread := d.unread
	for row := range old.Len() {
		if len(unread) > 0 && unread[0].Row == row {
			unread = unread[1:]
			c.Append(value.Null)
		} else {
			c.Append(replace(old.At(row)))
		}
	}
}

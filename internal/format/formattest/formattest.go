// Package formattest has what the tests of the formats with schemas share.
package formattest

import (
	"strconv"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Fields reads paths such as a.0.b, where a number is an index. * is the record, and _key starts a path in its key.
func Fields(paths ...string) []format.Field {
	fields := make([]format.Field, len(paths))
	for i, path := range paths {
		for name := range strings.SplitSeq(path, ".") {
			switch index, err := strconv.Atoi(name); {
			case name == "*":
				fields[i].Source = format.FromRecord
			case name == "_key":
				fields[i].Source = format.FromKey
			case err == nil:
				fields[i].Path = append(fields[i].Path, format.Step{Index: index, IsIndex: true})
			default:
				fields[i].Path = append(fields[i].Path, format.Step{Name: name})
			}
		}
	}
	return fields
}

// Codec decodes the records of one format, given their schema.
type Codec struct{ Format format.Format }

// Decoder returns a decoder of the paths, with one schema for values and keys.
func (c Codec) Decoder(s format.Schema, paths ...string) *format.Decoder {
	e := format.Encoding{Format: c.Format, Schema: s}
	return format.NewDecoder(format.Input{Value: e, Key: e}, Fields(paths...))
}

// Decode gives the data as a record's key and its value.
func Decode(d *format.Decoder, data []byte) (row []value.Value, why record.Rejection) {
	batch, unread, _ := d.Decode(record.Partition{}, []record.Record{{Key: data, Value: data}})
	if len(unread) > 0 {
		return nil, unread[0].Rejection
	}
	for _, array := range batch.Columns() {
		c := column.View(array)
		row = append(row, c.At(0))
	}
	return row, why
}

// Show returns the JSON at each path, with spaces between, or else why the record is bad.
func (c Codec) Show(s format.Schema, data []byte, paths ...string) string {
	row, why := Decode(c.Decoder(s, paths...), data)
	if row == nil {
		return string(why.Reason) + ": " + why.Detail
	}
	var texts []string
	for _, v := range row {
		texts = append(texts, string(v.AppendJSON(nil)))
	}
	return strings.Join(texts, " ")
}

// Expect checks what Show gives for paths with spaces between them.
func (c Codec) Expect(t *testing.T, s format.Schema, data []byte, paths, want string) {
	t.Helper()
	if got := c.Show(s, data, strings.Fields(paths)...); got != want {
		t.Errorf("%s of %.60q is %.300s, want %.300s", paths, data, got, want)
	}
}

// Spell writes a type briefly, as in {a:int b:[string]}.
func Spell(t *format.Type) string {
	switch {
	case t == nil:
		return "?"
	case t.IsObject():
		var members []string
		for _, m := range t.Members {
			members = append(members, m.Name+":"+Spell(m.Type))
		}
		return "{" + strings.Join(members, " ") + "}"
	case t.Kind == value.KindJSON:
		return "[" + Spell(t.Element) + "]"
	}
	return [...]string{"null", "bool", "int", "float", "string", "time", "interval"}[t.Kind]
}

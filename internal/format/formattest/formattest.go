// Package formattest holds what the tests of the formats share: ways to decode one record and to show the result,
// a reference for following paths through JSON, and the events of the benchmarks.
package formattest

import (
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
)

// Fields parses paths such as a.0.b, in which a number is an index. The path * is the whole record, and _key starts
// a path in the record's key.
func Fields(paths ...string) []format.Field {
	fields := make([]format.Field, len(paths))
	for i, path := range paths {
		for name := range strings.SplitSeq(path, ".") {
			index, err := strconv.Atoi(name)
			switch {
			case name == "*":
				fields[i].Part = format.FromRecord
			case name == "_key":
				fields[i].Part = format.FromKey
			case err == nil:
				fields[i].Path = append(fields[i].Path, format.Step{Index: index, IsIndex: true})
			default:
				fields[i].Path = append(fields[i].Path, format.Step{Name: name})
			}
		}
	}
	return fields
}

// Codec decodes records of one format, given their schema.
type Codec struct{ Format format.Format }

// Decoder returns a decoder of the paths, with one schema for both values and keys.
func (c Codec) Decoder(s format.Schema, paths ...string) *decode.Decoder {
	e := format.Encoding{Format: c.Format, Schema: s}
	return decode.NewDecoder(format.Input{Value: e, Key: e}, Fields(paths...))
}

// Decode decodes a record that has data as both its key and its value. The row is nil if the record was not read.
func Decode(d *decode.Decoder, data []byte) ([]value.Value, record.Rejection) {
	return DecodeRecord(d, record.Record{Key: data, Value: data})
}

// DecodeRecord decodes one record. The row is nil if the record was not read.
func DecodeRecord(d *decode.Decoder, rec record.Record) (row []value.Value, rejection record.Rejection) {
	batch, unread, _ := d.Decode(record.Partition{}, []record.Record{rec})
	if len(unread) > 0 {
		return nil, unread[0].Rejection
	}
	for _, c := range batch.Columns {
		row = append(row, c.At(0))
	}
	return row, record.Rejection{}
}

// Show returns the JSON of a row's values with spaces between them or, for a nil row, the rejection.
func Show(row []value.Value, rejection record.Rejection) string {
	if row == nil {
		return string(rejection.Reason) + ": " + rejection.Detail
	}
	var texts []string
	for _, v := range row {
		texts = append(texts, string(v.AppendJSON(nil)))
	}
	return strings.Join(texts, " ")
}

// Show decodes the paths of a record, and shows the result as the function Show does.
func (c Codec) Show(s format.Schema, data []byte, paths ...string) string {
	return Show(Decode(c.Decoder(s, paths...), data))
}

// Expect checks what Show gives for paths that are separated by spaces.
func (c Codec) Expect(t *testing.T, s format.Schema, data []byte, paths, want string) {
	t.Helper()
	if got := c.Show(s, data, strings.Fields(paths)...); got != want {
		t.Errorf("%s of %.60q is %.300s, want %.300s", paths, data, got, want)
	}
}

// Spell writes a type briefly, as in {a:int b:[string]}. An unknown type is a question mark.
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

// AllocatedBytes returns how many bytes the process allocates while a function runs.
func AllocatedBytes(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

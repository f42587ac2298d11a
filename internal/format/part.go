package format

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// The registry's prefix is a zero, and a schema's number in four bytes. In a
// header it may be a one, and a GUID.
const (
	prefixBytes     = 5
	guidPrefixBytes = 17
)

func hasPrefix(data []byte) bool { return len(data) >= prefixBytes && data[0] == 0 }

// AppendPrefix writes the registry's prefix.
func AppendPrefix(dst []byte, schema uint32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 0), schema)
}

// part reads the keys of records, or their values, or the elements of an array.
type part struct {
	Encoding
	root     *Selection
	row      Row
	probes   []*probe
	isKey    bool
	reader   Reader            // the last one used
	readers  map[Schema]Reader // if each record names its schema
	prefix   []byte            // that named reader
	awaiting *Pending          // after read has returned pending
}

// These are no faults of a record.
var blank, pending record.Rejection

func newPart(e Encoding, captures int) *part {
	p := &part{Encoding: e, root: newSelection(), row: Row{values: make([]value.Value, captures), seen: make([]bool, captures)}}
	switch {
	case e.Format == RawString:
		p.reader = textReader{p.root}
	case e.Format == ConnectJSON:
		p.reader = newConnectReader(p.root, captures)
	case keyKinds[e.Format] != value.KindNull:
		p.reader = keyReader{e.Format, p.root}
	case !e.Format.NeedsSchema():
		p.reader = newJSONReader(p.root, captures)
	case e.Schema == nil:
		p.readers = map[Schema]Reader{}
	}
	return p
}

// read fills the row, or says why not. The selection must be complete.
func (p *part) read(data []byte, headers []record.Header) (why *record.Rejection) {
	clear(p.row.values)
	p.row.Text = p.row.Text[:0]
	for _, each := range p.probes {
		each.value = value.Null
	}
	switch {
	case len(data) > record.MaxBytes:
		return &record.Oversized
	case data == nil:
		return &blank
	case p.readers != nil:
		data, why = p.chooseReader(data, headers)
		if why != nil {
			return why
		}
	case p.reader == nil:
		p.reader = p.Schema.NewReader(p.root)
	}
	if p.probes != nil {
		return p.readProbed(data)
	}
	return p.reader.Read(data, &p.row)
}

func (p *part) idHeader() string {
	if p.isKey {
		return "__key_schema_id"
	}
	return "__value_schema_id"
}

// chooseReader goes by the schema that a record names, and returns the rest of the data.
func (p *part) chooseReader(data []byte, headers []record.Header) (rest []byte, why *record.Rejection) {
	if i := slices.IndexFunc(headers, func(h record.Header) bool { return h.Key == p.idHeader() }); i >= 0 {
		_, why = p.readPrefix(headers[i].Value, guidPrefixBytes)
		return data, why
	}
	if len(data) == 0 {
		return nil, &blank
	}
	return p.readPrefix(data, 0)
}

// readPrefix takes a GUID too if guidBytes is not zero.
func (p *part) readPrefix(data []byte, guidBytes int) (rest []byte, why *record.Rejection) {
	if len(p.prefix) > 0 && bytes.HasPrefix(data, p.prefix) {
		return data[len(p.prefix):], nil
	}
	var id SchemaID
	switch {
	case hasPrefix(data):
		id.Number = binary.BigEndian.Uint32(data[1:])
		rest = data[prefixBytes:]
	case guidBytes > 0 && len(data) >= guidBytes && data[0] == 1:
		id.GUID = [16]byte(data[1:])
		rest = data[guidBytes:]
	default:
		return nil, &record.Rejection{Reason: p.Format.Invalid(), Detail: "it lacks the schema registry's prefix"}
	}
	found, err := p.Registry.Lookup(id)
	p.awaiting, _ = errors.AsType[*Pending](err)
	if p.awaiting != nil {
		return nil, &pending
	}
	if err != nil {
		return nil, &record.Rejection{Reason: record.UnknownSchema, Detail: err.Error()}
	}
	if found.Format != p.Format {
		return nil, &record.Rejection{Reason: record.UnknownSchema, Detail: fmt.Sprintf("schema %s is for another format; set %s=%s", id, p.setting("FORMAT"), found.Format)}
	}
	schema, rest, err := found.Choose(rest)
	if err != nil {
		return nil, &record.Rejection{Reason: record.UnknownSchema, Detail: fmt.Sprintf("schema %s: %v", id, err)}
	}
	p.reader = p.readers[schema]
	if p.reader == nil {
		p.reader = schema.NewReader(p.root)
		p.readers[schema] = p.reader
	}
	p.prefix = append(p.prefix[:0], data[:len(data)-len(rest)]...)
	return rest, nil
}

func (p *part) setting(name string) string {
	if p.isKey {
		name = "KEY_" + name
	}
	return "SESSIONIZER_" + name
}

// explain adds to a rejection which part it is about, and the format that the data seems to have.
func (p *part) explain(why record.Rejection, data []byte) record.Rejection {
	if why.Reason == p.Format.Invalid() || why.Reason == record.NotAnObject {
		why.Detail += p.advice(data)
	}
	if p.isKey {
		why.Detail = "in the record's key: " + why.Detail
	}
	return why
}

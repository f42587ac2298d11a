package format

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// Decoder decodes records that each hold one event. It is not safe for concurrent use.
type Decoder struct {
	fields     []Field
	value, key *part          // key is nil unless it is decoded
	values     []*value.Value // where each field's is, or nil for metadata
	metadata   value.Value    // the one in hand
	builder    *column.Builder
	unread     []Unread
	census     *Census
	sampler    sampler
	envelopes  envelopeWatch
	enveloped  int // the row of the last batch that is Kafka Connect's, or -1
}

// batchText is where a batch of decoded values ends, however few records gave them.
const batchText = 32 << 20

// NewDecoder returns a Decoder whose batches have a column for each field. Those of elements are NULL.
func NewDecoder(in Input, fields []Field) *Decoder {
	d := &Decoder{fields: fields, values: make([]*value.Value, len(fields)), census: newCensus(fields, in), envelopes: newEnvelopeWatch(in.Value), enveloped: -1}
	d.value = d.census.newPart(in.Value, func(f Field) bool { return f.Source == FromValue || f.Source == FromRecord }, d.values)
	d.value.root.Object, d.sampler = true, newSampler(d.value, "", d.census)
	isKey := func(f Field) bool { return f.Source == FromKey }
	if in.Key.HasFields() && slices.ContainsFunc(fields, isKey) {
		d.key = d.census.newPart(in.Key, isKey, d.values)
		d.key.isKey = true
	}
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.String()
	}
	d.builder = column.NewBuilder(names)
	return d
}

// Census returns what the decoder has seen of its fields so far.
func (d *Decoder) Census() *Census { return d.census }

// Enveloped returns a row of the last batch that calls for the Warning InEnvelope. It finds one once at most.
func (d *Decoder) Enveloped() (row int, found bool) {
	row = d.enveloped
	d.enveloped = -1
	return row, row >= 0
}

// Decode returns a row for each record, and the rows that it could not fill, in
// order. Both are valid until the next call. It stops after the record that takes it
// to batchText, and before a record whose schema is pending, and then says which.
func (d *Decoder) Decode(from record.Partition, records []record.Record) (arrow.RecordBatch, []Unread, *Pending) {
	d.builder.Reset()
	d.unread = d.unread[:0]
	d.enveloped = -1
	columns := d.builder.Columns
	text := 0
	for row := range records {
		if text >= batchText {
			return d.builder.Record(row), d.unread, nil
		}
		record := &records[row]
		p := d.value
		data := record.Value
		why := p.read(data, record.Headers)
		if why == nil && d.key != nil {
			p = d.key
			data = record.Key
			why = p.read(data, record.Headers)
			if why == &blank {
				why = nil
			}
		}
		if why == &pending {
			return d.builder.Record(row), d.unread, p.awaiting
		}
		if why != nil {
			d.unread = append(d.unread, Unread{row, p.explain(*why, data)})
			for i := range columns {
				columns[i].Append(value.Null)
			}
			continue
		}
		if d.envelopes.suspects(record.Value, d.sampler.wanted > 0) && d.envelopes.finds(record.Value) {
			d.enveloped = row
		}
		d.census.records++
		if d.sampler.wanted > 0 {
			d.sampler.add(record.Value, record.Headers)
			d.census.checkKey(record.Key)
		}
		for i, v := range d.values {
			if v == nil {
				d.metadata = metadata(&d.fields[i], from, record)
				v = &d.metadata
			}
			columns[i].Append(*v)
			text += len(v.Text)
		}
	}
	return d.builder.Record(len(records)), d.unread, nil
}

func metadata(f *Field, from record.Partition, rec *record.Record) value.Value {
	switch {
	case f.Source == FromKey, f.Source == FromKeyBytes:
		return textOrNull(rec.Key)
	case f.Source == FromTopic && from.Topic != "":
		return value.String(from.Topic)
	case f.Source == FromPartition:
		return value.Int(int64(from.Number))
	case f.Source == FromOffset:
		return value.Int(rec.Offset)
	case f.Source == FromKafkaTime && rec.Time != record.NoTime:
		return value.Time(rec.Time)
	case f.Source == FromHeader:
		for _, header := range slices.Backward(rec.Headers) {
			if header.Key == f.Header {
				return textOrNull(header.Value)
			}
		}
	}
	return value.Null
}

func textOrNull(b []byte) value.Value {
	if b == nil {
		return value.Null
	}
	return value.FromBytes(value.Borrow(b))
}

// Elements decodes the elements of one unnested array.
type Elements struct {
	part    *part
	values  []*value.Value
	sampler sampler
}

// Elements returns a decoder of the fields that have this Array.
func (d *Decoder) Elements(array string) *Elements {
	e := &Elements{values: make([]*value.Value, len(d.fields))}
	e.part = d.census.newPart(Encoding{}, func(f Field) bool { return f.Array == array }, e.values)
	e.sampler = newSampler(e.part, array+".", d.census)
	return e
}

// Append adds a row to the columns of its fields: those of an element, which is valid JSON, or NULLs for nil.
// repaired means that the array IsRepaired.
func (e *Elements) Append(columns []column.Column, element []byte, repaired bool) {
	if e.part.read(element, nil) == nil && e.sampler.wanted > 0 {
		e.sampler.add(element, nil)
	}
	for i, v := range e.values {
		switch {
		case v == nil:
		case repaired:
			columns[i].Append(v.FromRepaired())
		default:
			columns[i].Append(*v)
		}
	}
}

// Package decode turns records into Arrow batches.
//
// A Decoder validates each record and extracts only the fields that it was asked for. It gives every record a row,
// even a record that it rejects, so row numbers and record numbers agree. It chooses the reader for the format and,
// where records name their schemas, for each schema. It never waits for the registry: it ends the batch before a
// record whose schema is pending, and the caller passes that record again later.
//
// CSV and Parquet have no records to decode. FileFields reads their columns, which a Decoder takes from its
// format.FileBatch.
//
// A Decoder takes one event for each record. Callers first use Split on records that hold several events.
package decode

import (
	"cmp"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

// maxBatchTextBytes ends a batch once its values have this much text, however few records gave that text.
const maxBatchTextBytes = 32 << 20

// A batch is decoded in chunks that stay in the processor's cache. A chunk ends with the record that takes it to either
// limit.
const (
	chunkRecords = 128
	chunkBytes   = 32 << 10
)

// noRow stands for no row of a batch.
const noRow = -1

// Decoder decodes records that each hold one event. It is not safe for concurrent use.
type Decoder struct {
	fields []format.Field
	zone   *time.Location
	value  *extractor
	key    *extractor // nil unless keys are decoded

	outputs  []output // of the fields that value and key read
	metadata []int    // the indexes of the other fields

	json  *json.BatchReader // nil unless decodeJSON applies
	texts [][]byte          // the values of the chunk that json has read

	file  *format.FileBatch // empty unless the records come from files
	spare column.Column     // the buffers for the next rewrite

	columns column.Batch
	unread  []Unread

	seen        *SeenFields
	sampler     sampler
	envelopes   envelopeDetector
	envelopeRow int // the row of the last batch that has Kafka Connect's envelope, or noRow
}

// output says where an extractor leaves the value of a field.
type output struct {
	field   int
	capture int
	probe   *probe // nil unless the field needs one
	value   *value.Value
}

// Batch is what a Decoder has read from some records.
type Batch struct {
	Columns column.Batch // one for each field
	Rows    int          // one for each record, even if there are no fields
}

// Unread is a row for which a Decoder read no fields. The row holds only NULLs.
type Unread struct {
	Row              int
	record.Rejection // zero for a tombstone or a blank record, which is skipped
}

// NewDecoder returns a Decoder whose batches have a column for each field. The columns of an unnested array's
// elements are NULL; Elements decodes those fields.
func NewDecoder(in format.Input, fields []format.Field) *Decoder {
	d := &Decoder{
		fields:      fields,
		zone:        in.Zone,
		file:        cmp.Or(in.File, &format.FileBatch{}),
		columns:     column.New(len(fields)),
		seen:        newSeenFields(fields, in),
		envelopes:   newEnvelopeDetector(in.Value.Format),
		envelopeRow: noRow,
	}

	d.value, d.outputs = d.extract(in.Value, isValueField)
	d.value.selection.Object = true
	d.sampler = newSampler(in.Value, "", d.seen)
	if in.Key.HasFields() && slices.ContainsFunc(fields, isKeyField) {
		var outputs []output
		d.key, outputs = d.extract(in.Key, isKeyField)
		d.key.isKey = true
		d.outputs = append(d.outputs, outputs...)
	} else if isPlainJSON(in.Value.Format) {
		d.json = json.NewBatchReader(d.value.selection)
	}

	for i, f := range fields {
		if !isValueField(f) && (d.key == nil || !isKeyField(f)) {
			d.metadata = append(d.metadata, i)
		}
	}
	return d
}

func isPlainJSON(f format.Format) bool { return f == "" || f == format.JSON || f == format.JSONSchema }

func isValueField(f format.Field) bool {
	return f.Part == format.FromValue || f.Part == format.FromRecord
}

func isKeyField(f format.Field) bool { return f.Part == format.FromKey }

// extract returns an extractor of the fields that match, and their outputs.
func (d *Decoder) extract(e format.Encoding, matches func(format.Field) bool) (x *extractor, outputs []output) {
	// A field's capture is its index. A qualified field takes two more, after all of those.
	captures := len(d.fields)
	for _, f := range d.fields {
		if f.Qualified {
			captures += 2
		}
	}
	x = newExtractor(e, captures, d.zone)

	nextSpare := len(d.fields)
	for i, f := range d.fields {
		if !matches(f) {
			continue
		}

		capture := x.selection.Add(f.Path, i)
		out := output{field: i, capture: capture, value: &x.row.Values[capture]}
		seen := &x.row.Seen[capture]
		if f.Presence || f.Qualified {
			p := &probe{tested: capture}
			if f.Qualified {
				p = newQualifiedProbe(x.selection, f.Path, capture, nextSpare)
				nextSpare += 2
			}
			x.probes = append(x.probes, p)
			out.probe = p
			out.value = &p.value
			seen = &p.seen
		}

		outputs = append(outputs, out)
		if len(f.Path) == 0 || f.Presence || f.Optional && f.IsInTable == nil {
			seen = nil
		}
		d.seen.flags[i] = seen
	}
	return x, outputs
}

// SeenFields returns the note of which fields the decoder has seen. The decoder keeps it up to date.
func (d *Decoder) SeenFields() *SeenFields { return d.seen }

// EnvelopeRow returns a row of the last batch that calls for EnvelopeWarning.
// It finds at most one such row in the decoder's life.
func (d *Decoder) EnvelopeRow() (row int, found bool) {
	row = d.envelopeRow
	d.envelopeRow = noRow
	return row, row != noRow
}

// Decode returns a batch with a row for each record, and the rows that it could not fill, in order. Both are valid
// until the next call.
//
// The batch may cover only the first records. It ends with the chunk that takes it to maxBatchTextBytes. It also
// ends before a record whose schema is pending, and Decode then returns that schema.
func (d *Decoder) Decode(from record.Partition, records []record.Record) (Batch, []Unread, *format.Pending) {
	column.ResetAll(d.columns)
	d.unread = d.unread[:0]
	d.envelopeRow = noRow

	rows := len(records)
	var pending *format.Pending
	if d.file.Columns != nil {
		d.takeColumns(from, records)
	} else {
		rows, pending = d.decodeValues(from, records)
	}
	if len(d.file.Constants) > 0 {
		d.addConstants()
	}
	return Batch{Columns: d.columns, Rows: rows}, d.unread, pending
}

// decodeValues fills the columns from the first records, and returns how many those are.
func (d *Decoder) decodeValues(from record.Partition, records []record.Record) (rows int, pending *format.Pending) {
	d.setTopic(from.Topic)
	for rows < len(records) && pending == nil && d.textSize() < maxBatchTextBytes {
		chunk := firstChunk(records[rows:])
		earlierUnread := len(d.unread)
		if d.json != nil {
			d.decodeJSON(chunk, rows)
		} else {
			chunk, pending = d.decodeEach(chunk, rows)
		}

		end := rows + len(chunk)
		for _, unread := range d.unread[earlierUnread:] {
			d.finishRows(from, records[rows:unread.Row], rows)
			for _, field := range d.metadata {
				d.columns[field].Append(value.Null)
			}
			rows = unread.Row + 1
		}
		d.finishRows(from, records[rows:end], rows)
		rows = end
	}
	return rows, pending
}

func (d *Decoder) textSize() (bytes int) {
	for i := range d.columns {
		bytes += d.columns[i].TextSize()
	}
	return bytes
}

// firstChunk returns as many of the first records as make one chunk.
func firstChunk(records []record.Record) []record.Record {
	records = records[:min(len(records), chunkRecords)]
	size := 0
	for i := range records {
		rec := &records[i]
		size += len(rec.Key) + len(rec.Value)
		for _, header := range rec.Headers {
			size += len(header.Value)
		}
		if size >= chunkBytes {
			return records[:i+1]
		}
	}
	return records
}

// decodeEach appends the outputs of a chunk's records to their columns, one record after another. It returns the
// records that it has dealt with. It stops at a pending schema, and where a few bytes have given much text.
func (d *Decoder) decodeEach(chunk []record.Record, firstRow int) ([]record.Record, *format.Pending) {
	textBytes := d.textSize()
	for i := range chunk {
		if textBytes >= maxBatchTextBytes {
			return chunk[:i], nil
		}
		rec := &chunk[i]

		last := d.value // the extractor that a rejection comes from
		data := rec.Value
		rejection := last.read(data, rec.Headers)
		if rejection == nil && d.key != nil {
			last = d.key
			data = rec.Key
			rejection = last.read(data, rec.Headers)
			if rejection == &format.Blank {
				rejection = nil // A record needs no key.
			}
		}
		if rejection == &schemaPending {
			return chunk[:i], last.pending
		}
		if rejection != nil {
			d.appendUnread(firstRow+i, last.explain(*rejection, data))
			continue
		}

		for _, out := range d.outputs {
			d.columns[out.field].Append(*out.value)
			textBytes += len(out.value.Text)
		}
	}
	return chunk, nil
}

// finishRows follows a run of records that have been read. It appends their metadata, counts them, and takes the
// samples that explain mistakes.
func (d *Decoder) finishRows(from record.Partition, records []record.Record, firstRow int) {
	for _, field := range d.metadata {
		appendMetadata(&d.columns[field], &d.fields[field], from, records)
	}
	d.seen.records += int64(len(records))
	if d.sampler.remaining == 0 && d.envelopes.checksLeft == 0 {
		return
	}

	for i := range records {
		rec := &records[i]
		isSample := d.sampler.remaining > 0
		if d.envelopes.shouldCheck(rec.Value, isSample) && d.envelopes.check(rec.Value) {
			d.envelopeRow = firstRow + i
		}
		if isSample {
			d.sampler.add(rec.Value, rec.Headers)
			d.seen.checkKey(rec.Key)
		}
	}
}

func (d *Decoder) setTopic(topic string) {
	d.value.setTopic(topic)
	d.sampler.whole.setTopic(topic)
	if d.key != nil {
		d.key.setTopic(topic)
	}
}

// appendUnread adds a row whose outputs are NULL.
func (d *Decoder) appendUnread(row int, rejection record.Rejection) {
	d.unread = append(d.unread, Unread{Row: row, Rejection: rejection})
	for _, out := range d.outputs {
		d.columns[out.field].Append(value.Null)
	}
}

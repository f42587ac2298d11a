package table

import (
	"bytes"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
)

// Progress is what AddRecords has done.
type Progress struct {
	// Records counts the first records, which have been dealt with.
	Records int
	// Waiting is the schema that the next record needs, or nil.
	Waiting *format.Pending
	// Rejected lists the bad records by their indexes. They have changed nothing. It is valid until the next call.
	Rejected []decode.Unread
}

// recordReader decodes a topic's records into a table's fields.
type recordReader struct {
	decoder *decode.Decoder

	// These describe the batch that was decoded last.
	fields   []column.Column
	kinds    []recordKind
	rejected []decode.Unread

	versions []Version // a buffer for one chunk
}

type recordKind uint8

const (
	rowRecord recordKind = iota
	emptyRecord
	badRecord
)

func newRecordReader(spec *Spec, in format.Input) *recordReader {
	return &recordReader{decoder: decode.NewDecoder(in, slices.Concat(spec.Fields, changeFields))}
}

// read decodes the records from an index on, as far as one batch goes, and returns how many it has decoded.
func (r *recordReader) read(from record.Partition, records []record.Record, first int) (int, *format.Pending) {
	batch, unread, waiting := r.decoder.Decode(from, records[first:min(first+chunkRows, len(records))])
	r.fields = batch.Columns
	r.kinds = append(r.kinds[:0], make([]recordKind, batch.Rows)...)
	for _, u := range unread {
		if u.Reason == "" || isNull(u.Reason, records[first+u.Row].Value) {
			r.kinds[u.Row] = emptyRecord
			continue
		}
		r.kinds[u.Row] = badRecord
		r.rejected = append(r.rejected, decode.Unread{Row: first + u.Row, Rejection: u.Rejection})
	}
	return batch.Rows, waiting
}

// isNull reports whether a value that has been rejected is JSON's null, which a serializer makes of a tombstone if it
// does not know of them. A schema's id may come before the JSON.
func isNull(why record.Reason, data []byte) bool {
	return why == record.NotAnObject && bytes.HasSuffix(bytes.TrimSpace(data), []byte("null"))
}

// isDeletion is IsDeletion for a row of the batch.
func (r *recordReader) isDeletion(row int) bool {
	change := r.fields[len(r.fields)-len(changeFields):]
	return r.kinds[row] == emptyRecord || isDebeziumDelete(func(field int) value.Value { return change[field].At(row) })
}

// AddRecords adds a version to a topic's contents for each record. A partition's records must come in the order of
// their offsets.
//
// It deals with all the records, unless one waits for its schema or there is an error. The error is a *TooLargeError,
// after which the Loader can go on under a higher limit.
func (l *Loader) AddRecords(from record.Partition, records []record.Record) (progress Progress, err error) {
	l.records.rejected = l.records.rejected[:0]
	for progress.Records < len(records) && progress.Waiting == nil && err == nil {
		var rows int
		rows, progress.Waiting = l.records.read(from, records, progress.Records)
		err = l.addDecoded(from, records[progress.Records:][:rows])
		progress.Records += rows
	}
	progress.Rejected = l.records.rejected
	return progress, err
}

// addDecoded adds the records that have just been decoded.
func (l *Loader) addDecoded(from record.Partition, records []record.Record) error {
	for done := 0; done < len(records); {
		chunk := records[done:][:l.packer.pack(l.records.fields, done, len(records))]
		l.addPackedVersions(from.Number, l.records.versionsOf(chunk, done))
		clear(l.records.versions) // they point into the records
		done += len(chunk)
	}
	return l.checkLimit()
}

// versionsOf describes a topic's records, which are those of the batch from a row on.
func (r *recordReader) versionsOf(chunk []record.Record, first int) []Version {
	r.versions = r.versions[:0]
	for i := range chunk {
		r.versions = append(r.versions, Version{
			Key:     chunk[i].Key,
			Time:    chunk[i].Time,
			Deleted: r.isDeletion(first + i),
			isBad:   r.kinds[first+i] == badRecord,
		})
	}
	return r.versions
}

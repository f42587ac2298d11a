package replay

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/parquet"
	"github.com/sessionizer/sessionizer/internal/format/recordfile"
	"github.com/sessionizer/sessionizer/internal/format/rowfile"
	"github.com/sessionizer/sessionizer/internal/tools/eventfile"
)

// readableFiles ends the error for a file that replay cannot read.
const readableFiles = "replay reads JSON Lines, JSON arrays, Avro container files, Parquet, and CSV whose header " +
	"names a field of the query; SESSIONIZER_FORMAT=raw_string reads each line as text, " +
	"and SESSIONIZER_FORMAT=protobuf reads delimited messages"

// openChunker returns the chunker of an input that is open as source, or nil if the input is empty.
func (r *replay) openChunker(input Input, source io.Reader) (*chunker, error) {
	s := &chunker{
		sequencer:  r.sequencer,
		fileName:   input.Name,
		constants:  input.Partitions,
		nextOffset: r.nextOffset,
	}
	file, err := input.Identify(source, r.job.Input, r.job.Plan.Fields)
	if err == nil {
		file.Stream = bufio.NewReader(countingReader{Reader: file.Stream, bytes: &r.bytesRead})
		if rows, isByColumns := eventfile.ColumnInput(file, r.job.Input); isByColumns {
			s.input = rows
			err = r.openColumns(s, input, file)
		} else {
			s.reader, s.input, err = recordfile.Open(file.Stream, r.job.Input)
		}
	}

	// Even a Parquet file of no rows has bytes.
	if errors.Is(err, rowfile.ErrEmpty) && format.KindByEnding(input.Name) != format.ParquetFile {
		return nil, nil
	}
	if errors.Is(err, recordfile.ErrNotText) {
		err = fmt.Errorf("%w; %s", err, readableFiles)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", input.Name, recordfile.ExplainError(err))
	}
	return s, nil
}

// openColumns makes a chunker read CSV or Parquet, as its input says.
func (r *replay) openColumns(s *chunker, input Input, file *rowfile.File) (err error) {
	if configured := r.job.Input.Value.Format; configured.NeedsSchema() {
		return fmt.Errorf("SESSIONIZER_FORMAT=%s does not read %s; unset that, and any schema file",
			configured, s.input.Value.Format)
	}

	columns := &columnSource{bytesRead: &r.bytesRead}
	s.columns = columns
	columns.fields, err = decode.OpenFileFields(r.job.Plan.Fields, func(paths []format.Path) (format.RowReader, error) {
		reader, err := file.Rows(paths, s.input.Zone, func(message string) { s.warnings = append(s.warnings, message) })
		if ofParquet, isParquet := reader.(*parquet.Reader); isParquet && err == nil {
			columns.finder = ofParquet.NewRowFinder()
			if input.Info != nil {
				columns.rowBytes = float64(input.Info.Size()) / float64(max(1, ofParquet.Len()))
			}
		}
		return reader, err
	})
	return err
}

// columnSource is what a chunker needs for a file that is read by columns.
type columnSource struct {
	fields *decode.FileFields

	// These are set for Parquet. Only a part of the file is read, so each row counts for its share of the bytes.
	finder    *parquet.RowFinder // belongs to the worker whose turn it is to write
	rowBytes  float64
	bytesRead *atomic.Int64
}

// fill fills an empty chunk with the file's next rows, and returns what follows them. A record's value is its row's
// text in CSV, and is empty in Parquet.
func (s *columnSource) fill(c *chunk, firstOffset int64) error {
	c.file.FirstOffset = firstOffset
	rows, err := s.fields.Read(&c.file)
	s.bytesRead.Add(int64(s.rowBytes * float64(rows.Len())))

	c.lines = append(c.lines, rows.Places...)
	c.records = slices.Grow(c.records, rows.Len())[:rows.Len()]
	for i := range c.records {
		c.records[i].Offset = firstOffset + int64(i)
		c.records[i].Time = record.NoTime
	}
	ends, text := rows.Texts.AllText()
	c.text = append(c.text, text...)
	for i := range rows.Texts.Len() {
		c.records[i].Value = c.text[ends[i]:ends[i+1]]
	}

	return eventfile.RejectBadRow(err)
}

// contentOf returns what the dead letter of one of the chunk's records shows. For Parquet that is the whole row as
// JSON, or only the query's fields if the rest of the row cannot be read.
func (w *worker) contentOf(rec *record.Record) []byte {
	c := &w.chunk
	if rec.Offset == record.NoOffset || len(rec.Value) > 0 || c.source.input.Value.Format != format.Parquet {
		return rec.Value
	}

	row := int(rec.Offset - c.file.FirstOffset)
	if object, err := c.source.columns.finder.Find(c.lines[row]); err == nil {
		return object
	}
	object := []byte{'{'}
	for i, field := range w.job.Plan.Fields {
		if field.Part == format.FromValue && !field.Presence {
			object = value.AppendQuoted(format.Separate(object), field.String())
			object = c.file.Columns[i].At(row).AppendJSON(append(object, ':'))
		}
	}
	return append(object, '}')
}

// countingReader counts the bytes that are read through it.
type countingReader struct {
	io.Reader
	bytes *atomic.Int64
}

func (c countingReader) Read(p []byte) (int, error) {
	n, err := c.Reader.Read(p)
	c.bytes.Add(int64(n))
	return n, err
}

package exchange

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// A record's value is a version, a checksum of the rest, the times of some sources and, if it has rows, an Arrow
// IPC stream of one batch. docs/internals.md gives the layout.
//
// All versions have that layout. Version 1, which is only read, has no marks. Version 3 adds elapsed times and the
// notes on values, which a reader of version 2 would take for other values. Only a record that holds such a value
// has version 3, so that the replicas of a group can be upgraded one at a time. Release 6763c9c reads versions 1
// and 2, and names columns in expr.SpellingV1. Version 4 adds erasures, and only a record that has one has it.
const (
	oldestRecordVersion = 1
	recordVersion       = 2
	extendedVersion     = 3
	erasingVersion      = 4

	recordHeadBytes = 5 // the version and the checksum
)

// Every batch starts with these columns. The columns of the Shape follow.
const (
	timeColumn   = iota // the row's time, with its place as the text
	originColumn        // the row's position, with its original as the text
	fixedColumns
)

func (s Shape) allColumns() []string { return slices.Concat([]string{"time", "origin"}, s.Columns) }

// recordOverhead bounds the bytes that a record takes besides its rows and times.
func (s Shape) recordOverhead() int {
	const (
		perRecord = 1024
		perColumn = 768
	)
	size := perRecord
	for _, name := range s.allColumns() {
		size += perColumn + len(name)
	}
	return size
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type sourceTime struct {
	source int
	Time
}

const maxSourceTimeBytes = 3 * binary.MaxVarintLen64

// encode returns a record's value, which will have maxBytes at most. The builder is of no use until its Reset.
func encode(times []sourceTime, builder *column.Builder, maxBytes int) []byte {
	head := make([]byte, recordHeadBytes, max(recordHeadBytes, maxBytes))
	head[0] = versionFor(builder.Columns)
	head = binary.AppendUvarint(head, uint64(len(times)))
	for _, t := range times {
		head = binary.AppendUvarint(head, uint64(t.source))
		head = t.append(head)
	}

	buffer := bytes.NewBuffer(head)
	if rows := builder.Columns[timeColumn].Len(); rows > 0 {
		for i := range builder.Columns {
			builder.Columns[i].Tag()
		}
		batch := builder.Record(rows)
		w := ipc.NewWriter(buffer, ipc.WithSchema(batch.Schema()))
		if err := errors.Join(w.Write(batch), w.Close()); err != nil {
			panic(err) // a buffer takes every write, and the schema is the batch's own
		}
	}

	encoded := buffer.Bytes()
	binary.LittleEndian.PutUint32(encoded[1:], crc32.Checksum(encoded[recordHeadBytes:], castagnoli))
	return encoded
}

// versionFor returns the version of a record that holds the columns.
func versionFor(columns []column.Column) byte {
	if hasErasures(&columns[originColumn]) {
		return erasingVersion
	}
	for i := fixedColumns; i < len(columns); i++ {
		if hasNotes(&columns[i]) {
			return extendedVersion
		}
	}
	return recordVersion
}

// hasNotes reports whether a column has a value that a reader of version 2 would take for another value.
func hasNotes(c *column.Column) bool {
	bits := c.AllBits()
	for row, kind := range c.AllKinds() {
		switch kind {
		case value.KindString, value.KindJSON:
			if bits[row] != 0 {
				return true
			}
		case value.KindTime:
			if c.Text(row) != "" {
				return true
			}
		case value.KindElapsed:
			return true
		}
	}
	return false
}

// message is a decoded record.
type message struct {
	times    []sourceTime
	rows     int
	mayErase bool            // whether the version allows erasures
	columns  []column.Column // the fixed columns, and then those of the Shape; none if there are no rows
}

func decode(encoded []byte, shape Shape) (message, error) {
	if err := checkHead(encoded); err != nil {
		return message{}, err
	}

	m := message{mayErase: encoded[0] == erasingVersion}
	r := wire.NewReader(encoded[recordHeadBytes:])
	for range r.Count() {
		source := r.Uvarint()
		if source >= uint64(shape.Sources) {
			return message{}, fmt.Errorf("it is from input partition number %d, and there are %d", source+1, shape.Sources)
		}
		m.times = append(m.times, sourceTime{source: int(source), Time: readTime(r)})
		if err := r.Err(); err != nil {
			return message{}, err
		}
	}
	if r.Len() == 0 {
		return m, r.Err()
	}

	batch, err := readBatch(r.Take(r.Len()))
	if err != nil {
		return message{}, err
	}
	m.rows = int(batch.NumRows())
	m.columns, err = findColumns(batch, shape)
	return m, err
}

var errChecksum = errors.New("its checksum does not match; something else wrote it, or it is corrupt")

func checkHead(encoded []byte) error {
	if len(encoded) == 0 {
		return errChecksum
	}
	if version := encoded[0]; version < oldestRecordVersion || version > erasingVersion {
		return fmt.Errorf("it has format version %d, which this release does not know; "+
			"something else wrote it, or a later release", version)
	}
	return checkSum(encoded)
}

func checkSum(encoded []byte) error {
	if len(encoded) < recordHeadBytes {
		return errChecksum
	}
	if binary.LittleEndian.Uint32(encoded[1:]) != crc32.Checksum(encoded[recordHeadBytes:], castagnoli) {
		return errChecksum
	}
	return nil
}

// findColumns returns the fixed columns and the Shape's columns of a batch. It ignores any others.
func findColumns(batch arrow.RecordBatch, shape Shape) ([]column.Column, error) {
	rows := int(batch.NumRows())
	var columns []column.Column
	for _, name := range shape.allColumns() {
		if index := columnIndex(batch.Schema(), name); index >= 0 {
			found, err := viewColumn(batch.Column(index), rows)
			if err != nil {
				return nil, err
			}
			columns = append(columns, found)
			continue
		}

		marks, optional := shape.Optional[name]
		if !optional {
			return nil, fmt.Errorf("it lacks the column %q, so another query wrote it", name)
		}
		columns = append(columns, nullColumn(rows, marks))
	}
	return columns, nil
}

// columnIndex returns the index of a column, or -1. The schema may have the name in the spelling of version 1.
func columnIndex(schema *arrow.Schema, name string) int {
	if found := schema.FieldIndices(name); len(found) > 0 {
		return found[0]
	}
	return slices.IndexFunc(schema.Fields(), func(field arrow.Field) bool { return expr.WasSpelt(name, field.Name) })
}

func nullColumn(rows int, marks value.Marks) (nulls column.Column) {
	nulls.Reset()
	for range rows {
		nulls.AppendMarked(value.Marked{Marks: marks})
	}
	return nulls
}

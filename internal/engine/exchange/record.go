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
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

const (
	recordVersion = 1
	markedVersion = 2 // its kinds are tags; only a record with marks has it
	notedVersion  = 3 // the same, and only a record with a value that hasNotes has it
	recordHead    = 5 // the version and the checksum
)

// The columns of a batch. Those of the Shape follow.
const (
	timeColumn   = iota // with the original's place as its text
	originColumn        // the position, with the original record as its text
	ownColumns
)

func (s Shape) names() []string { return slices.Concat([]string{"time", "origin"}, s.Columns) }

// overhead bounds what a record takes besides its rows.
func (s Shape) overhead() int {
	const perRecord, perColumn = 1024, 768
	size := perRecord
	for _, name := range s.names() {
		size += perColumn + len(name)
	}
	return size
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

type sourceTime struct {
	source int
	Time
}

const sourceTimeBytes = 3 * binary.MaxVarintLen64

// encode returns a record's value, which has at most so many bytes.
func encode(times []sourceTime, builder *column.Builder, size int) []byte {
	head := binary.AppendUvarint(append(make([]byte, 0, size), recordVersion, 0, 0, 0, 0), uint64(len(times)))
	for _, t := range times {
		head = t.append(binary.AppendUvarint(head, uint64(t.source)))
	}
	buffer := bytes.NewBuffer(head)
	if count := builder.Columns[timeColumn].Len(); count > 0 {
		for i := range builder.Columns {
			c := &builder.Columns[i]
			if i >= ownColumns && hasNotes(c) {
				head[0] = notedVersion
			}
			if c.HasMarks() {
				c.Tag()
				head[0] = max(head[0], markedVersion)
			}
		}
		rows := builder.Record(count)
		w := ipc.NewWriter(buffer, ipc.WithSchema(rows.Schema()))
		if err := errors.Join(w.Write(rows), w.Close()); err != nil {
			panic(err) // a buffer takes every write, and the schema is the batch's own
		}
	}
	record := buffer.Bytes()
	binary.LittleEndian.PutUint32(record[1:], crc32.Checksum(record[recordHead:], castagnoli))
	return record
}

// hasNotes reports whether a column has a value that a reader of version 2 would take for another.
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
	times   []sourceTime
	rows    int
	columns []column.Column
}

func decode(record []byte, shape Shape) (m message, err error) {
	switch {
	case len(record) > 0 && (record[0] < recordVersion || record[0] > notedVersion):
		return m, fmt.Errorf("it has format version %d, which this release does not know; something else wrote it, or a later release", record[0])
	case len(record) < recordHead || binary.LittleEndian.Uint32(record[1:]) != crc32.Checksum(record[recordHead:], castagnoli):
		return m, errors.New("its checksum does not match; something else wrote it, or it is corrupt")
	}
	r := wire.NewReader(record[recordHead:])
	for range r.Count() {
		source := r.Uvarint()
		m.times = append(m.times, sourceTime{int(source), readTime(r)})
		if source >= uint64(shape.Sources) {
			return m, fmt.Errorf("it is from input partition number %d, and there are %d", source+1, shape.Sources)
		}
	}
	if r.Len() == 0 {
		return m, r.Err()
	}
	stream, err := ipc.NewReader(bytes.NewReader(r.Take(r.Len())))
	if err != nil {
		return m, err
	}
	batch, err := stream.Read() // never released, so its memory is the garbage collector's
	if err != nil {
		return m, err
	}
	m.rows = int(batch.NumRows())
	for _, name := range shape.names() {
		marks, optional := shape.Optional[name]
		switch found := columnNamed(batch.Schema(), name); {
		case found >= 0:
			c := column.View(batch.Column(found))
			if record[0] >= markedVersion {
				c.Untag()
			}
			m.columns = append(m.columns, c)
		case !optional:
			return m, fmt.Errorf("it lacks the column %q, so another query wrote it", name)
		default:
			m.columns = append(m.columns, nulls(m.rows, marks))
		}
	}
	return m, nil
}

// columnNamed returns a column's place, or -1. The name may be in the spelling of version 1.
func columnNamed(schema *arrow.Schema, name string) int {
	if found := schema.FieldIndices(name); len(found) > 0 {
		return found[0]
	}
	return slices.IndexFunc(schema.Fields(), func(f arrow.Field) bool { return expr.WasSpelt(name, f.Name) })
}

func nulls(rows int, marks value.Marks) (c column.Column) {
	c.Reset()
	for range rows {
		c.AppendMarked(value.Marked{Marks: marks})
	}
	return c
}

// appendOriginal writes all that a dead letter needs of a record, but its origin.
func appendOriginal(dst []byte, record *record.Record) []byte {
	dst = appendNullable(appendNullable(binary.AppendVarint(dst, record.Time), record.Key), record.Value)
	for _, h := range record.Headers {
		dst = appendNullable(wire.AppendString(dst, h.Key), h.Value)
	}
	return dst
}

// appendPlace writes what a row's position does not say of its origin, if anything.
func appendPlace(dst []byte, record *record.Record, position int64) []byte {
	if position == record.Offset && record.Event == 0 {
		return dst
	}
	return binary.AppendUvarint(binary.AppendUvarint(dst, uint64(position-record.Offset)), uint64(record.Event))
}

// OriginalBytes bounds what it takes to carry a record.
func OriginalBytes(record *record.Record) int {
	const lengths = 2 * binary.MaxVarintLen32
	size := 2*binary.MaxVarintLen64 + lengths + len(record.Key) + len(record.Value)
	for _, h := range record.Headers {
		size += lengths + len(h.Key) + len(h.Value)
	}
	return size
}

func readOriginal(text, place string, position int64) record.Record {
	rec := record.Record{Offset: position, Time: record.NoTime}
	if r := wire.NewReader([]byte(place)); r.Len() > 0 {
		rec.Offset, rec.Event = position-int64(r.Uvarint()), int(r.Uvarint())
	}
	if text == "" {
		return rec
	}
	r := wire.NewReader([]byte(text))
	rec.Time, rec.Key, rec.Value = r.Varint(), readNullable(r), readNullable(r)
	for r.Len() > 0 {
		rec.Headers = append(rec.Headers, record.Header{Key: string(r.Bytes()), Value: readNullable(r)})
	}
	return rec
}

func appendNullable(dst, b []byte) []byte {
	if b == nil {
		return append(dst, 0)
	}
	return append(binary.AppendUvarint(dst, uint64(len(b))+1), b...)
}

func readNullable(r *wire.Reader) []byte {
	if size := r.Uvarint(); size > 0 {
		return r.Take(int(size - 1))
	}
	return nil
}

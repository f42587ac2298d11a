package reorder

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// Migration says how to read stored rows that have other columns than the Buffer's.
type Migration struct {
	Columns int   // the number of columns in a stored row
	From    []int // for each of the Buffer's columns, its index in a stored row, or -1 if it is new
}

// ValueOf returns the value of one of the Buffer's columns in a stored row. m may be nil.
func (m *Migration) ValueOf(stored []value.Marked, column int) value.Marked {
	switch {
	case m == nil:
		return stored[column]
	case m.From[column] < 0:
		return value.Marked{Marks: value.Lacking}
	default:
		return stored[m.From[column]]
	}
}

// Restorer fills a new Buffer one checkpoint at a time, so that it holds no more rows than the writer's did.
type Restorer struct {
	buffer *Buffer
	// serials has the rows that wait, since a base repeats rows.
	serials map[uint64]struct{}
	// serialBase is added to each serial that is read, and serialLimit is the highest that a row may then have.
	serialBase, serialLimit uint64

	values []value.Marked  // scratch space for a stored row
	row    []column.Column // holds the row that was read last
}

// NewRestorer returns a Restorer of an empty Buffer.
func NewRestorer(buffer *Buffer) *Restorer {
	return &Restorer{buffer: buffer, serials: map[uint64]struct{}{}, row: column.New(buffer.columns)}
}

// BeginOrigin precedes the rows of another Buffer, which then count as having arrived after all rows so far.
func (s *Restorer) BeginOrigin() { s.serialBase = s.buffer.serial }

// ReadProgress reads what AppendProgress wrote, and removes the rows that had left by then.
func (s *Restorer) ReadProgress(r *wire.Reader) {
	b := s.buffer
	s.serialLimit = s.serialBase + min(r.Uvarint(), math.MaxInt64)
	b.serial = max(b.serial, s.serialLimit)

	highestPopped := readSortKey(r)
	for b.rows > 0 && b.Earliest() <= highestPopped.time && b.next().compare(highestPopped) <= 0 {
		delete(s.serials, b.Pop().Serial)
	}
}

// ReadRow reads what AppendRow wrote, and returns a row that is valid until the next call. The row's last columns
// are given, if they were not written.
func (s *Restorer) ReadRow(r *wire.Reader, migration *Migration, last ...value.Value) Row {
	key := readSortKey(r)
	serial := s.Serial(key.serial)
	if key.serial == 0 || serial < key.serial || serial > s.serialLimit { // a later row would get the same serial
		r.Fail()
	}

	columns := len(s.row)
	if migration != nil {
		columns = migration.Columns
	}
	s.values = s.values[:0]
	for range columns - len(last) {
		s.values = append(s.values, r.Marked())
	}
	for _, v := range last {
		s.values = append(s.values, value.Marked{Value: v})
	}

	column.ResetAll(s.row)
	for c := range s.row {
		s.row[c].AppendMarked(migration.ValueOf(s.values, c))
	}
	return Row{Time: key.time, Position: key.position, Serial: serial, Columns: s.row}
}

// Serial returns the serial that a stored serial has in the Buffer.
func (s *Restorer) Serial(stored uint64) uint64 { return s.serialBase + stored }

// Add puts a row from ReadRow in the Buffer, unless it is there already.
func (s *Restorer) Add(row Row) {
	if _, isThere := s.serials[row.Serial]; !isThere {
		s.serials[row.Serial] = struct{}{}
		s.buffer.PutBack(row)
	}
}

// Remove is Buffer.Remove during a restore.
func (s *Restorer) Remove(matches func(Row) bool) {
	s.buffer.Remove(matches, func(row Row) { delete(s.serials, row.Serial) })
}

// ReadSection reads a section of the kind wire.WaitingRows, which release 6763c9c wrote. It refuses the section
// unless each row is valid.
func (s *Restorer) ReadSection(content []byte, migration *Migration, isValid func(Row) bool) error {
	r := wire.NewReader(content)
	s.ReadProgress(r)
	for r.Len() > 0 {
		row := s.ReadRow(r, migration)
		if r.Err() != nil || !isValid(row) {
			return wire.ErrMalformed
		}
		s.Add(row)
	}
	return r.Err()
}

// Finish follows the last checkpoint.
func (s *Restorer) Finish() {
	b := s.buffer
	for _, each := range b.buckets {
		each.cursor.MarkSaved(len(each.entries))
	}
	b.changedBytes = 0
	b.highestPopped = beforeAll
}

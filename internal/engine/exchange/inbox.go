package exchange

import (
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// Inbox reads one partition of the shuffle topic, a record at a time. It has no clock, so reading the partition
// again gives the same times.
type Inbox struct {
	shape Shape

	// These are as of the last record that was finished. ahead goes by source, and the sources beyond its end are
	// at the lowest time. It is empty unless a record has given its sources different times.
	lowest Time
	ahead  []Time

	// Partials has its own section in a checkpoint.
	Partials Partials

	current  *message  // the record that is being read, once it has been opened
	fragment *fragment // what that record holds, if it is a fragment
	joined   []byte    // the value that the fragment completes, if it does
	rowsDone int       // of that record
	views    []column.Column
}

// NewInbox returns the Inbox of a partition of which nothing has been read.
func NewInbox(shape Shape) *Inbox {
	return &Inbox{shape: shape, lowest: NoTime}
}

// Time returns the lowest time among the sources.
func (b *Inbox) Time() Time { return b.lowest }

func (b *Inbox) raise(sent []sourceTime) {
	if len(sent) == 0 {
		return
	}
	times := slices.Repeat([]Time{b.lowest}, b.shape.Sources)
	copy(times, b.ahead)
	for _, t := range sent {
		times[t.source] = times[t.source].Max(t.Time)
	}

	b.lowest = Lowest(times)
	for len(times) > 0 && times[len(times)-1] == b.lowest {
		times = times[:len(times)-1]
	}
	b.ahead = append(b.ahead[:0], times...)
}

// Rows is a run of a record's rows. It is valid until the next call of Inbox.Next or Inbox.Advance.
type Rows struct {
	Times, Positions []int64
	Columns          []column.Column // as the Shape names them

	fixedColumns []column.Column
}

// Carries reports whether a row that is no erasure has carried its record.
func (r Rows) Carries(row int) bool { return r.fixedColumns[originColumn].Text(row) != "" }

// Original returns the source and the input record that a row came from. The record has only its offset and its
// event's number, unless the row has carried it.
func (r Rows) Original(row int) (source int, original record.Record, carried bool) {
	source, position := splitPosition(r.Positions[row])
	original.Time = record.NoTime
	original.Offset, original.Event = readPlace(r.fixedColumns[timeColumn].Text(row), position)

	content := r.fixedColumns[originColumn].Text(row)
	if content == "" {
		return source, original, false
	}
	readOriginal(content, &original)
	return source, original, true
}

// Next returns up to maxRows of a record's rows, from where Advance has got to. It must be given the same record
// until Advance finishes that record. An error means that the record cannot be read.
func (b *Inbox) Next(recordValue []byte, maxRows int) (Rows, error) {
	if b.current == nil {
		if err := b.open(recordValue); err != nil {
			return Rows{}, err
		}
	}
	m := b.current
	if b.rowsDone >= m.rows {
		return Rows{}, nil
	}
	if b.joined != nil {
		recordValue = b.joined
	}
	if err := m.seek(recordValue, b.rowsDone, maxRows); err != nil {
		b.close()
		return Rows{}, err
	}

	end := min(b.rowsDone+maxRows, m.batchTo)
	b.views = column.SliceAll(b.views[:0], m.batch, b.rowsDone-m.batchFrom, end-m.batchFrom)
	return Rows{
		Times:        b.views[timeColumn].AllBits(),
		Positions:    b.views[originColumn].AllBits(),
		Columns:      b.views[fixedColumns:],
		fixedColumns: b.views[:fixedColumns],
	}, nil
}

// open makes a record the current one. A fragment has no rows and no times, unless it completes its record.
func (b *Inbox) open(recordValue []byte) (err error) {
	if !isFragment(recordValue) {
		b.current, err = open(recordValue, b.shape)
		return err
	}

	f, whole, err := b.Partials.join(recordValue)
	if err != nil {
		return err
	}
	m := &message{}
	if f.isLast() {
		m, err = open(whole, b.shape)
		if err != nil {
			return err
		}
	}
	b.current = m
	b.fragment = &f
	b.joined = whole
	return nil
}

// close lets go of the current record.
func (b *Inbox) close() {
	if b.current != nil {
		b.current.close()
	}
	b.current = nil
	b.fragment = nil
	b.joined = nil
	clear(b.views)
}

// Advance counts the first rows of the last Next as dealt with. If that finishes the record, the times in the
// record take effect.
func (b *Inbox) Advance(rows int) (finished bool) {
	b.rowsDone += rows
	if b.rowsDone < b.current.rows {
		return false
	}
	b.raise(b.current.times)
	if b.fragment != nil {
		b.Partials.add(*b.fragment)
	}
	b.Rewind()
	return true
}

// Rewind forgets the record that is being read.
func (b *Inbox) Rewind() {
	b.rowsDone = 0
	b.close()
}

// Append appends the Inbox to dst, for a checkpoint. It leaves out the last sources if they are at the lowest
// time. The Inbox's time cannot move before it has heard from those again, so a restore repeats the same times.
func (b *Inbox) Append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(b.rowsDone))
	if len(b.ahead) == 0 {
		return b.lowest.append(dst)
	}
	for _, t := range b.ahead {
		dst = t.append(dst)
	}
	return dst
}

// Restore fills a new Inbox with what Append wrote. The sources that it left out have NoTime.
func (b *Inbox) Restore(content []byte) error {
	r := wire.NewReader(content)
	rowsDone := r.Uvarint()
	if rowsDone > maxRecordRows {
		return wire.ErrMalformed
	}
	b.rowsDone = int(rowsDone)

	var times []sourceTime
	for source := range b.shape.Sources {
		times = append(times, sourceTime{source: source, Time: readTime(r)})
		if r.Len() == 0 {
			break
		}
	}
	b.raise(times)
	return r.End()
}

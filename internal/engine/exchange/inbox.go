package exchange

import (
	"encoding/binary"
	"math"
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
	fragment *fragment // what the record that is being read holds, if it is a fragment

	current  *message // the record that is being read, once it has been decoded
	rowsDone int      // of that record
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

// Rows is a run of a record's rows. It is valid until the next call of Inbox.Next.
type Rows struct {
	Times, Positions []int64
	Columns          []column.Column // as the Shape names them

	fixedColumns []column.Column
	mayErase     bool
}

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
		decoded, err := b.decode(recordValue)
		if err != nil {
			return Rows{}, err
		}
		b.current = &decoded
	}
	if b.rowsDone >= b.current.rows {
		return Rows{}, nil
	}

	end := min(b.rowsDone+maxRows, b.current.rows)
	b.views = b.views[:0]
	for i := range b.current.columns {
		b.views = append(b.views, b.current.columns[i].Slice(b.rowsDone, end))
	}
	return Rows{
		Times:        b.views[timeColumn].AllBits(),
		Positions:    b.views[originColumn].AllBits(),
		Columns:      b.views[fixedColumns:],
		fixedColumns: b.views[:fixedColumns],
		mayErase:     b.current.mayErase,
	}, nil
}

func (b *Inbox) decode(recordValue []byte) (m message, err error) {
	b.fragment = nil
	if !isFragment(recordValue) {
		return decode(recordValue, b.shape)
	}
	m, b.fragment, err = b.Partials.decode(recordValue, b.shape)
	return m, err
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
		b.fragment = nil
	}
	b.rowsDone = 0
	b.current = nil
	clear(b.views) // they would keep the record in memory
	return true
}

// Rewind forgets the record that is being read.
func (b *Inbox) Rewind() {
	b.rowsDone = 0
	b.current = nil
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
	if rowsDone > math.MaxInt32 {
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

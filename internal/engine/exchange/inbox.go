package exchange

import (
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// Inbox reads one partition of the shuffle topic, a record at a time. It has no
// clock, so reading the partition again gives the same times.
type Inbox struct {
	shape   Shape
	sources []Time
	done    int      // rows of the record in hand
	current *message // that record, if it has been decoded
	view    []column.Column
}

// NewInbox returns the Inbox of a partition of which nothing has been read.
func NewInbox(shape Shape) *Inbox {
	return &Inbox{shape: shape, sources: slices.Repeat([]Time{NoTime}, shape.Sources)}
}

// Time returns the lowest among the sources.
func (b *Inbox) Time() Time {
	lowest := b.sources[0]
	for _, t := range b.sources {
		lowest = lowest.Min(t)
	}
	return lowest
}

// Rows is a run of a record's rows. It is valid until the next call of Next.
type Rows struct {
	Times, Positions []int64
	Columns          []column.Column // of the Shape
	own              []column.Column
}

// Original returns where a row came from. The record has its content only if the row carries that.
func (r Rows) Original(row int) (source int, record record.Record, carried bool) {
	source, offset := origin(r.Positions[row])
	text := r.own[originColumn].Text(row)
	return source, readOriginal(text, r.own[timeColumn].Text(row), offset), text != ""
}

// Next returns up to so many rows of a record, from where Advance has got to.
// The record must be the same until Advance finishes it.
func (b *Inbox) Next(record []byte, most int) (Rows, error) {
	if b.current == nil {
		m, err := decode(record, b.shape)
		if err != nil {
			return Rows{}, err
		}
		b.current = &m
	}
	if b.done >= b.current.rows {
		return Rows{}, nil
	}
	b.view = b.view[:0]
	for i := range b.current.columns {
		b.view = append(b.view, b.current.columns[i].Slice(b.done, min(b.done+most, b.current.rows)))
	}
	return Rows{Times: b.view[timeColumn].AllBits(), Positions: b.view[originColumn].AllBits(), Columns: b.view[ownColumns:], own: b.view[:ownColumns]}, nil
}

// Advance counts so many rows of Next as dealt with. If that finishes the record,
// its times apply.
func (b *Inbox) Advance(rows int) (finished bool) {
	m := b.current
	b.done += rows
	if b.done < m.rows {
		return false
	}
	for _, t := range m.times {
		b.sources[t.source] = b.sources[t.source].Max(t.Time)
	}
	b.done = 0
	b.current = nil
	clear(b.view)
	return true
}

// Append writes the Inbox, whole.
func (b *Inbox) Append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, uint64(b.done))
	for _, t := range b.sources {
		dst = t.append(dst)
	}
	return dst
}

// Rewind forgets the record in hand.
func (b *Inbox) Rewind() {
	b.done = 0
	b.current = nil
}

// Restore fills a new Inbox with what Append wrote. Sources that have been added since have NoTime.
func (b *Inbox) Restore(content []byte) error {
	r := wire.NewReader(content)
	b.done = int(r.Uvarint())
	for i := 0; i < len(b.sources) && (i == 0 || r.Len() > 0); i++ {
		b.sources[i] = readTime(r)
	}
	return r.End()
}

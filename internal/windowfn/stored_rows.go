package windowfn

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// storedRows holds a partition's rows during a restore. They come in any order, and some more than once, so they
// stay encoded until the chain has ended. That takes less memory than a rowLog.
type storedRows struct {
	encoded []byte // for each row, oldest first, its number and a string of its values
	count   int
}

func (s *storedRows) add(number int, values string) {
	s.encoded = binary.AppendUvarint(s.encoded, uint64(number))
	s.encoded = wire.AppendString(s.encoded, values)
	s.count++
}

// latest returns the last copy of each row in a range that is no longer than count. It is nil for a missing row.
func (s *storedRows) latest(held rowRange) [][]byte {
	rows := make([][]byte, held.to-held.from)
	for r := wire.NewReader(s.encoded); r.Len() > 0; {
		number := int(r.Uvarint())
		values := r.Bytes()
		if held.from <= number && number < held.to {
			rows[number-held.from] = values
		}
	}
	return rows
}

// lastTime returns the time of the last row in a range, if there is such a row.
func (s *storedRows) lastTime(held rowRange) (t int64, found bool) {
	if held.from == held.to {
		return 0, false
	}
	last := wire.NewReader(s.latest(rowRange{from: held.to - 1, to: held.to})[0]).Marked()
	return last.Bits, last.Kind == value.KindTime && operator.ValidTime(last.Bits)
}

// prune drops all but the last copies of a range of rows, once that would free a third of the rows.
func (s *storedRows) prune(held rowRange) {
	if 2*s.count <= 3*(held.to-held.from) {
		return
	}
	rows := s.latest(held)
	*s = storedRows{}
	for i, values := range rows {
		if values != nil {
			s.add(held.from+i, value.Borrow(values))
		}
	}
}

// heldRows returns the rows that a partition has by its last entry.
func heldRows(p *partition) rowRange {
	return rowRange{from: p.rows.first, to: max(p.rows.first, p.savedEnd)}
}

// readRows reads a partition's two runs of rows: those that a base repeats, and the new ones.
func (o *Operator) readRows(r *wire.Reader, slot uint32) {
	stored := &o.restore.partitions.At(slot).rows
	for range 2 {
		from := readInt(r)
		for i := range r.Count() {
			stored.add(from+i, o.readRow(r))
		}
	}
	stored.prune(heldRows(o.partitions.At(slot)))
}

// readRow returns a stored row with the values that the query reads now. The text is valid until the next call.
func (o *Operator) readRow(r *wire.Reader) string {
	migration := o.restore.migration
	if migration == nil {
		row := *r
		for range firstValueCell + o.values {
			r.Marked()
		}
		return value.Borrow(row.Take(row.Len() - r.Len()))
	}

	o.buffer = o.buffer[:0]
	for range firstValueCell {
		o.buffer = wire.AppendMarked(o.buffer, r.Marked())
	}
	stored := o.restore.values[:0]
	for range migration.Columns - 1 { // a waiting row would end with its key
		stored = append(stored, r.Marked())
	}
	for column := range o.values {
		o.buffer = wire.AppendMarked(o.buffer, migration.ValueOf(stored, column))
	}
	o.restore.values = stored
	return value.Borrow(o.buffer)
}

// decodeRows gives a partition the latest copy of each of its rows, and reports whether it found them all.
func (o *Operator) decodeRows(p *partition, stored *storedRows) bool {
	count := p.savedEnd - p.rows.first
	if count < 0 || count > stored.count {
		return false
	}

	p.rows.width = firstValueCell + o.values
	p.rows.end = p.savedEnd
	p.rows.reserve(count*p.rows.width, 0)
	for _, encoded := range stored.latest(heldRows(p)) {
		values := wire.NewReader(encoded)
		t := values.Marked()
		if t.Kind != value.KindTime || t.Text != "" || !operator.ValidTime(t.Bits) {
			return false
		}
		p.rows.pushMarked(t)
		for range p.rows.width - 1 {
			p.rows.pushMarked(values.Marked())
		}
	}
	*stored = storedRows{}
	return true
}

package windowfn

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
)

// waitingLimit bounds the rows of one key that wait for the watermark.
//
// Nothing is counted until all keys together reach the limit. The buffer's rows are then
// counted in cells, by the hashes of their keys. Only a cell that reaches the limit has its
// keys counted one by one. Each sort of counting stops at half the limit, so that the
// scans that start it are amortized. All counts follow from the rows, so no checkpoint has them.
type waitingLimit struct {
	rows int // the limit, or 0 for none

	cells []int                      // nil unless the buffer's rows are being counted
	byKey map[uint32]map[string]*int // by cell, and then by encoded key

	// unpassed serves rows that skip the buffer. It has the partitions that have reached the limit, by slot.
	unpassed map[uint32]*unpassedRows
}

const limitCells = 1 << 14

func cellOf(encodedKey string) uint32 { return slab.Hash(encodedKey) % limitCells }

func (l *waitingLimit) heapBytes() int {
	bytes := slab.SliceBytes(l.cells)
	for _, unpassed := range l.unpassed {
		bytes += unpassed.times.Bytes()
	}
	return bytes
}

// admit reports whether a row's key is below the limit, and if so counts the row.
func (o *Operator) admit(row reorder.Row) bool {
	switch {
	case o.limit.rows == 0:
		return true
	case o.skipsBuffer():
		return o.admitToPartition(row)
	case o.limit.cells == nil && o.waiting.Len() < o.limit.rows:
		return true
	}
	return o.admitToBuffer(row)
}

func (o *Operator) keyOfRow(row reorder.Row) string {
	return o.layout.EncodedKey(operator.StoredKey(row))
}

func (o *Operator) admitToBuffer(row reorder.Row) bool {
	l := &o.limit
	if l.cells == nil {
		l.cells = make([]int, limitCells)
		l.byKey = map[uint32]map[string]*int{}
		for waiting := range o.waiting.Rows {
			l.cells[cellOf(o.keyOfRow(waiting))]++
		}
	}

	encodedKey := o.keyOfRow(row)
	cell := cellOf(encodedKey)
	if l.byKey[cell] == nil && l.cells[cell] >= l.rows {
		l.byKey[cell] = o.countKeysOf(cell)
	}
	if counts := l.byKey[cell]; counts != nil {
		count := countOf(counts, encodedKey)
		if *count >= l.rows {
			return false
		}
		*count++
	}
	l.cells[cell]++
	return true
}

// countKeysOf counts the buffer's rows for each key of a cell.
func (o *Operator) countKeysOf(cell uint32) map[string]*int {
	counts := map[string]*int{}
	for row := range o.waiting.Rows {
		if encodedKey := o.keyOfRow(row); cellOf(encodedKey) == cell {
			*countOf(counts, encodedKey)++
		}
	}
	return counts
}

// countOf returns a key's count, which it adds if there is none. The map keeps its own copy of the key.
func countOf(counts map[string]*int, encodedKey string) *int {
	count := counts[encodedKey]
	if count == nil {
		count = new(int)
		counts[strings.Clone(encodedKey)] = count
	}
	return count
}

// uncount follows each row that leaves the buffer.
func (o *Operator) uncount(row reorder.Row) {
	l := &o.limit
	if l.cells == nil {
		return
	}
	if o.waiting.Len() <= l.rows/2 {
		l.cells = nil
		l.byKey = nil
		return
	}

	encodedKey := o.keyOfRow(row)
	cell := cellOf(encodedKey)
	l.cells[cell]--
	counts := l.byKey[cell]
	if counts == nil {
		return
	}

	count := counts[encodedKey]
	*count--
	if *count == 0 {
		delete(counts, encodedKey)
	}
	if l.cells[cell] <= l.rows/2 {
		delete(l.byKey, cell)
	}
}

// admitToPartition is admit for a row that skips the buffer. It counts the rows of the
// row's first window. A Top-N needs no limit, since it keeps only its candidates.
func (o *Operator) admitToPartition(row reorder.Row) bool {
	l := &o.limit
	if o.pending < l.rows || o.over.Top.Limit > 0 {
		return true
	}
	span := o.fixed.First(row.Time, row.Columns, row.Index)
	o.buffer = append(span.AppendPrefix(o.buffer[:0]), operator.StoredKey(row)...)
	slot := o.find(value.Borrow(o.buffer))
	p := o.partitions.At(slot)
	if p.rows.end < l.rows {
		return true
	}

	unpassed := l.unpassed[slot]
	if unpassed == nil {
		unpassed = &unpassedRows{}
		l.unpassed[slot] = unpassed
	}
	return unpassed.count(&p.rows, o.Watermark()) < l.rows
}

// unpassedRows follows which of a partition's rows the watermark has yet to pass.
type unpassedRows struct {
	times slab.Heap
	seen  int // counts the partition's rows that have been looked at
}

// count returns the number of rows whose times are not behind the watermark, which must not have gone back.
func (u *unpassedRows) count(rows *rowLog, watermark int64) int {
	for ; u.seen < rows.end; u.seen++ {
		if t := rows.time(u.seen); t >= watermark {
			u.times.Push(slab.Timer{Due: t})
		}
	}
	for u.times.Earliest() < watermark {
		u.times.Pop()
	}
	return len(u.times.Items)
}

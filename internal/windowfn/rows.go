package windowfn

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/collate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// cell is one value of a rowLog.
type cell struct {
	bits int64
	// meta has the value's kind and marks in its lowest tagBits. The rest is the
	// offset in the log's text at which the value's text ends.
	meta uint64
}

const (
	cellBytes = 16
	tagBits   = 8
)

// rowLog holds a partition's rows, one row after another. A row keeps its number
// when the rows before it are dropped.
type rowLog struct {
	cells      []cell
	text       []byte // of all cells, in their order
	first, end int    // the log has the rows numbered [first, end)
	width      int    // the number of cells in a row
	marked     bool   // whether any value may have marks
}

// The columns of a partition's rowLog.
const (
	timeCell = iota
	positionCell
	firstValueCell
)

// sortedRows is a rowLog whose rows are in the order of an ORDER BY. A row's number
// is then its position in that order.
type sortedRows struct {
	*rowLog
	asText collate.KeySet // see collate.Kinds
}

// push appends a cell. The caller moves end once a row is complete.
func (l *rowLog) push(v value.Value) {
	l.text = append(l.text, v.Text...)
	l.cells = append(l.cells, cell{bits: v.Bits, meta: uint64(len(l.text))<<tagBits | uint64(v.Kind)})
}

func (l *rowLog) pushMarked(v value.Marked) {
	l.push(v.Value)
	if v.Marks != 0 {
		l.cells[len(l.cells)-1].meta |= uint64(v.Marks)
		l.marked = true
	}
}

// add appends a row, and returns the bytes that the row takes.
func (l *rowLog) add(row reorder.Row) int {
	textBefore := len(l.text)
	meanText := len(l.text) / (l.end - l.first + 1)
	l.reserve(l.width, meanText)

	l.push(value.Value{Kind: value.KindTime, Bits: row.Time})
	l.push(value.Int(row.Position))
	for i := range l.width - firstValueCell {
		l.pushMarked(row.Columns[i].MarkedAt(row.Index))
	}
	l.end++
	return l.width*cellBytes + len(l.text) - textBefore
}

// growByDoubling makes capacity for more elements. Unlike append it doubles a large
// slice too, so that the slice is seldom copied.
func growByDoubling[T any](s []T, more int) []T {
	if len(s)+more <= cap(s) {
		return s
	}
	return slices.Grow(s, max(more, len(s)))
}

// reserve makes capacity for more cells and more bytes of text.
func (l *rowLog) reserve(cells, text int) {
	l.cells = growByDoubling(l.cells, cells)
	l.text = growByDoubling(l.text, text)
}

// gather appends the chosen rows of another log, in the order given. That log must not be empty.
func (l *rowLog) gather(source *rowLog, chosen []int) {
	l.width = source.width
	l.marked = l.marked || source.marked
	meanText := len(source.text) / (source.end - source.first)
	l.reserve(len(chosen)*l.width, len(chosen)*meanText)

	last := len(chosen) - 1
	for i, row := range chosen {
		source.prefetch(chosen[min(i+rowsAhead, last)])
		if upcoming := source.textOf(chosen[min(i+rowsAhead/2, last)]); len(upcoming) > 0 {
			slab.Prefetch(&upcoming[0])
		}

		firstCell := (row - source.first) * l.width
		textShift := uint64(len(l.text)-source.textStart(firstCell)) << tagBits
		for _, c := range source.cells[firstCell:][:l.width] {
			l.cells = append(l.cells, cell{bits: c.bits, meta: c.meta + textShift})
		}
		l.text = append(l.text, source.textOf(row)...)
	}
	l.end += len(chosen)
}

// prefetch hints that a row's cells will be read soon.
func (l *rowLog) prefetch(row int) {
	firstCell := (row - l.first) * l.width
	slab.Prefetch(&l.cells[firstCell])
	slab.Prefetch(&l.cells[firstCell+l.width-1])
}

// prefetchForAppend hints that a row will be added soon, and that the first and last rows will be read.
func (l *rowLog) prefetchForAppend() {
	if l.end > l.first {
		l.prefetch(l.end - 1)
		slab.Prefetch(&l.cells[0])
		allocated := l.cells[:cap(l.cells)]
		slab.Prefetch(&allocated[min(len(l.cells)+3, len(allocated)-1)])
	}
	if len(l.text) > 0 {
		slab.Prefetch(&l.text[len(l.text)-1])
	}
}

// textOf returns the text of all a row's cells.
func (l *rowLog) textOf(row int) []byte {
	firstCell := (row - l.first) * l.width
	// A time has no text, so the text of the time's cell ends where the row's text starts.
	return l.text[l.cells[firstCell+timeCell].meta>>tagBits : l.cells[firstCell+l.width-1].meta>>tagBits]
}

// textStart returns the offset at which the text of a cell starts.
func (l *rowLog) textStart(cell int) int {
	if cell == 0 {
		return 0
	}
	return int(l.cells[cell-1].meta >> tagBits)
}

// at returns a value, whose text is valid until the log next changes.
func (l *rowLog) at(row, column int) value.Value {
	i := (row-l.first)*l.width + column
	c := l.cells[i]
	return value.Value{
		Kind: value.Kind(c.meta) &^ value.Kind(value.AllMarks),
		Bits: c.bits,
		Text: value.Borrow(l.text[l.textStart(i) : c.meta>>tagBits]),
	}
}

func (l *rowLog) markedAt(row, column int) value.Marked {
	return value.Marked{
		Value: l.at(row, column),
		Marks: value.Marks(l.cells[(row-l.first)*l.width+column].meta) & value.AllMarks,
	}
}

func (l *rowLog) time(row int) int64 { return l.cells[(row-l.first)*l.width+timeCell].bits }

func (l *rowLog) position(row int) int64 { return l.cells[(row-l.first)*l.width+positionCell].bits }

// read evaluates an expression of the windowspec.Over, which is a constant or an input.
func (l *rowLog) read(row int, e *expr.Expr) value.Value {
	if v, isConstant := e.Value(); isConstant {
		return v
	}
	return l.at(row, firstValueCell+e.Input)
}

// readMarked is read with the marks.
func (l *rowLog) readMarked(row int, e *expr.Expr) value.Marked {
	if v, isConstant := e.Value(); isConstant {
		return value.Marked{Value: v}
	}
	return l.markedAt(row, firstValueCell+e.Input)
}

// bytes returns the bytes that the rows [from, to) take.
func (l *rowLog) bytes(from, to int) int {
	return (to-from)*l.width*cellBytes + l.textStart((to-l.first)*l.width) - l.textStart((from-l.first)*l.width)
}

func (l *rowLog) heapBytes() int { return slab.SliceBytes(l.cells) + slab.SliceBytes(l.text) }

// truncate removes the rows numbered end and above.
func (l *rowLog) truncate(end int) {
	cells := (end - l.first) * l.width
	l.text = l.text[:l.textStart(cells)]
	l.cells = l.cells[:cells]
	l.end = end
}

// dropBefore removes the rows before the given row, but only once they are half of
// all rows, so that the cost of moving the others is amortized.
func (l *rowLog) dropBefore(row int) {
	if row <= l.first || 2*(row-l.first) < l.end-l.first {
		return
	}
	cells := (row - l.first) * l.width
	text := l.textStart(cells)
	l.cells = append(l.cells[:0], l.cells[cells:]...)
	l.text = append(l.text[:0], l.text[text:]...)
	l.first = row
	for i := range l.cells {
		l.cells[i].meta -= uint64(text) << tagBits
	}
}

// replace puts the chosen rows, in the order given, in place of the rows numbered
// from and above. It overwrites chosen, and uses an empty log as scratch space.
func (l *rowLog) replace(from int, chosen []int, scratch *rowLog) {
	scratch.gather(l, chosen)
	l.truncate(from)
	for i := range chosen {
		chosen[i] = i
	}
	l.gather(scratch, chosen)
	scratch.clear()
}

// clear empties the log. It keeps the capacity, if that is small.
func (l *rowLog) clear() {
	const maxKeptBytes = 2 << 10
	if cap(l.cells)*cellBytes+cap(l.text) > maxKeptBytes {
		l.cells = nil
		l.text = nil
	}
	*l = rowLog{
		cells: l.cells[:0],
		text:  l.text[:0],
		width: l.width,
	}
}

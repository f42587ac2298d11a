package windowfn

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// cell is one value of a log.
type cell struct {
	bits int64
	meta uint64 // where its text ends, above its tag in the lowest byte
}

const cellBytes = 16

// log holds a partition's rows, a row after another. A row keeps its number
// when those before it are dropped.
type log struct {
	cells      []cell
	text       []byte
	first, end int // it has the rows from first up to end
	width      int
	marked     bool // whether any value may have marks
}

// The columns of a partition's log.
const (
	timeCell = iota
	positionCell
	firstValueCell
)

func (l *log) push(v value.Value) {
	l.text = append(l.text, v.Text...)
	l.cells = append(l.cells, cell{v.Bits, uint64(len(l.text))<<8 | uint64(v.Kind)})
}

func (l *log) pushMarked(v value.Marked) {
	l.push(v.Value)
	if v.Marks != 0 {
		l.cells[len(l.cells)-1].meta |= uint64(v.Marks)
		l.marked = true
	}
}

// add appends a row, and returns the bytes that it takes.
func (l *log) add(row reorder.Row) int {
	before := len(l.text)
	l.reserve(l.width, len(l.text)/(l.end-l.first+1))
	l.push(value.Value{Kind: value.KindTime, Bits: row.Time})
	l.push(value.Int(row.Position))
	for i := range l.width - firstValueCell {
		l.pushMarked(row.Columns[i].MarkedAt(row.Index))
	}
	l.end++
	return l.width*cellBytes + len(l.text) - before
}

// doubled makes room for so many more elements. Unlike append it doubles a large
// slice too, so that one is seldom copied.
func doubled[T any](s []T, more int) []T {
	if len(s)+more <= cap(s) {
		return s
	}
	return slices.Grow(s, max(more, len(s)))
}

// reserve makes room for so many more cells and bytes of text.
func (l *log) reserve(cells, text int) {
	l.cells, l.text = doubled(l.cells, cells), doubled(l.text, text)
}

// gather appends the chosen rows of another log, in that order.
func (l *log) gather(other *log, chosen []int) {
	l.width = other.width
	l.marked = l.marked || other.marked
	l.reserve(len(chosen)*l.width, len(other.text)/(other.end-other.first)*len(chosen))
	for i, row := range chosen {
		other.prefetch(chosen[min(i+rowsAhead, len(chosen)-1)])
		if soon := other.textOf(chosen[min(i+rowsAhead/2, len(chosen)-1)]); len(soon) > 0 {
			slab.Prefetch(&soon[0])
		}
		first := (row - other.first) * l.width
		shift := uint64(len(l.text)-other.textBefore(first)) << 8
		for _, c := range other.cells[first:][:l.width] {
			l.cells = append(l.cells, cell{c.bits, c.meta + shift})
		}
		l.text = append(l.text, other.textOf(row)...)
	}
	l.end += len(chosen)
}

// prefetch hints that a row's cells will be read soon.
func (l *log) prefetch(row int) {
	first := (row - l.first) * l.width
	slab.Prefetch(&l.cells[first])
	slab.Prefetch(&l.cells[first+l.width-1])
}

func (l *log) textOf(row int) []byte {
	first := (row - l.first) * l.width
	return l.text[l.cells[first+timeCell].meta>>8 : l.cells[first+l.width-1].meta>>8] // a time has no text
}

// textBefore returns where the text of a cell starts.
func (l *log) textBefore(cell int) int {
	if cell == 0 {
		return 0
	}
	return int(l.cells[cell-1].meta >> 8)
}

// at returns a value, whose text is valid until the log next changes.
func (l *log) at(row, column int) value.Value {
	i := (row-l.first)*l.width + column
	c := l.cells[i]
	return value.Value{Kind: value.Kind(c.meta) &^ value.Kind(value.AllMarks), Bits: c.bits, Text: value.Borrow(l.text[l.textBefore(i) : c.meta>>8])}
}

func (l *log) markedAt(row, column int) value.Marked {
	return value.Marked{Value: l.at(row, column), Marks: value.Marks(l.cells[(row-l.first)*l.width+column].meta) & value.AllMarks}
}

func (l *log) time(row int) int64 { return l.cells[(row-l.first)*l.width+timeCell].bits }

func (l *log) position(row int) int64 { return l.cells[(row-l.first)*l.width+positionCell].bits }

// read evaluates an expression of the Plan.
func (l *log) read(row int, e *expr.Expr) value.Value {
	if v, constant := e.Value(); constant {
		return v
	}
	return l.at(row, firstValueCell+e.Input)
}

// readMarked is read with the marks.
func (l *log) readMarked(row int, e *expr.Expr) value.Marked {
	if v, constant := e.Value(); constant {
		return value.Marked{Value: v}
	}
	return l.markedAt(row, firstValueCell+e.Input)
}

// bytes returns what the rows from one up to another take.
func (l *log) bytes(from, to int) int {
	return (to-from)*l.width*cellBytes + l.textBefore((to-l.first)*l.width) - l.textBefore((from-l.first)*l.width)
}

// truncate removes the rows from one on.
func (l *log) truncate(end int) {
	cells := (end - l.first) * l.width
	l.cells, l.text, l.end = l.cells[:cells], l.text[:l.textBefore(cells)], end
}

// dropBefore removes the rows before one, once they are half of all.
func (l *log) dropBefore(row int) {
	if row <= l.first || 2*(row-l.first) < l.end-l.first {
		return
	}
	cells := (row - l.first) * l.width
	shift := l.textBefore(cells)
	l.cells = append(l.cells[:0], l.cells[cells:]...)
	l.text = append(l.text[:0], l.text[shift:]...)
	l.first = row
	for i := range l.cells {
		l.cells[i].meta -= uint64(shift) << 8
	}
}

// replace puts the chosen rows, in that order, in place of those from one on. It overwrites chosen.
func (l *log) replace(from int, chosen []int, spare *log) {
	spare.gather(l, chosen)
	l.truncate(from)
	for i := range chosen {
		chosen[i] = i
	}
	l.gather(spare, chosen)
	spare.clear()
}

// clear empties the log. It keeps its room, if that is small.
func (l *log) clear() {
	const small = 2 << 10
	if cap(l.cells)*cellBytes+cap(l.text) > small {
		l.cells = nil
		l.text = nil
	}
	*l = log{cells: l.cells[:0], text: l.text[:0], width: l.width}
}

// view is a log whose rows are in the order of an ORDER BY. Their numbers are their places.
type view struct {
	*log
	asText keySet // see kinds
}

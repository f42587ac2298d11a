package windowfn

import (
	"github.com/sessionizer/sessionizer/internal/expr"
	"github.com/sessionizer/sessionizer/internal/reorder"
	"github.com/sessionizer/sessionizer/internal/value"
)

// cell is one value of a log.
type cell struct {
	bits int64
	meta uint64 // where its text ends, above its kind in the lowest byte
}

const cellBytes = 16

// log holds a partition's rows, a row after another. A row keeps its number
// when those before it are dropped.
type log struct {
	cells      []cell
	text       []byte
	first, end int // it has the rows from first up to end
	width      int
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

// add appends a row, and returns the bytes that it takes.
func (l *log) add(row reorder.Row) int {
	before := len(l.text)
	l.push(value.Value{Kind: value.KindTime, Bits: row.Time})
	l.push(value.Int(row.Position))
	for i := range l.width - firstValueCell {
		l.push(row.Columns[i].At(row.Index))
	}
	l.end++
	return l.width*cellBytes + len(l.text) - before
}

func (l *log) addFrom(other *log, row int) {
	for column := range l.width {
		l.push(other.at(row, column))
	}
	l.end++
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
	return value.Value{Kind: value.Kind(c.meta), Bits: c.bits, Text: value.Borrow(l.text[l.textBefore(i) : c.meta>>8])}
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
	l.cells, l.text, l.first = append(l.cells[:0], l.cells[cells:]...), append(l.text[:0], l.text[shift:]...), row
	for i := range l.cells {
		l.cells[i].meta -= uint64(shift) << 8
	}
}

// replace puts the chosen rows, in that order, in place of those from one on.
func (l *log) replace(from int, chosen []int, spare *log) {
	spare.width = l.width
	for _, row := range chosen {
		spare.addFrom(l, row)
	}
	l.truncate(from)
	for row := range chosen {
		l.addFrom(spare, row)
	}
	spare.clear()
}

// clear empties the log. It keeps its room, if that is small.
func (l *log) clear() {
	const small = 2 << 10
	if cap(l.cells)*cellBytes+cap(l.text) > small {
		l.cells, l.text = nil, nil
	}
	*l = log{cells: l.cells[:0], text: l.text[:0], width: l.width}
}

// view is a log's rows in the order of an ORDER BY.
type view struct {
	*log
	sorted []int  // nil if the log is in that order
	asText keySet // see kinds
}

func (v *view) row(place int) int {
	if v.sorted == nil {
		return place
	}
	return v.sorted[place]
}

func (v *view) value(place int, e *expr.Expr) value.Value { return v.read(v.row(place), e) }

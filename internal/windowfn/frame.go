package windowfn

import (
	"encoding/binary"
	"math"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// cursor is where one partition's frame is.
type cursor struct {
	from, to int // to may be below from
	cut      int // see stacks
	// Where rows before the frame's end are dropped, kept is the nth value, or has the marks of an aggregate's rows.
	kept   value.Marked
	slider slider // nil until needed; it follows from the rows, so no checkpoint has it
	// Of the rows before scanned, none from unmarked on has marks. These follow from the rows too.
	scanned, unmarked int
}

// slider computes an aggregate over a frame whose ends only move on. The frame is not empty.
type slider interface {
	slide(f *function, v *view, c *cursor) value.Marked
	// empty gives back what it has from the function.
	empty(f *function)
	// heap estimates what it holds besides that.
	heap() int
}

// function is a Call, and its state for each slot of a walker.
type function struct {
	*windowspec.Call
	cursors slab.Array[cursor]

	// cumulative means that a row never leaves the frame, and is not kept once it
	// is in. An aggregate then has its accumulators in sums, by the walker's slots.
	// Otherwise the slots of sums are those of the stacks.
	cumulative bool
	sums       *aggregate.Single
	newSlider  func() slider
	args       []value.Value
	pool       slab.Pool
	groups     groups
	text       []byte
	marked     bool // whether a checkpoint has had a cursor with marks
}

// newFunction takes whether a window bounds the rows. A frame that grows can then
// keep them, which spares it a sketch, and a collection in each checkpoint.
func newFunction(c *windowspec.Call, keepsRows bool) *function {
	f := &function{Call: c, cumulative: c.Frame.Start.Unbounded, args: make([]value.Value, len(c.Args))}
	if c.Function != windowspec.Aggregate {
		return f
	}
	spec := c.Spec()
	f.sums = aggregate.NewSingle(spec)
	f.sums.Grow(1)
	switch {
	case spec.Collects() || spec.Name == "approx_distinct":
		f.newSlider = func() slider { return newMembers(f) }
	case spec.Name == "approx_quantile":
		f.newSlider = func() slider { return &quantiles{} }
	default:
		return f
	}
	f.cumulative = f.cumulative && !keepsRows
	return f
}

func (f *function) accumulates() bool { return f.cumulative && f.sums != nil }

func (f *function) grow(slots uint32) {
	if f.Function.Framed() {
		f.cursors.Grow(slots)
	}
	if f.accumulates() {
		f.sums.Grow(slots)
	}
}

func (f *function) clear(slot uint32) {
	if !f.Function.Framed() {
		return
	}
	if s := f.cursors.At(slot).slider; s != nil {
		s.empty(f)
	}
	*f.cursors.At(slot) = (cursor{})
	if f.accumulates() {
		f.sums.Clear(slot)
	}
}

// needed returns the first row that a later frame can read.
func (f *function) needed(slot uint32) int {
	c := f.cursors.At(slot)
	if f.cumulative {
		return c.to - 1
	}
	return min(c.from, c.to)
}

// over moves a slot's frame on to the places [from, to), and returns the result.
func (f *function) over(slot uint32, v *view, from, to int) value.Marked {
	c := f.cursors.At(slot)
	was := c.to
	nth := from + int(f.N) - 1
	c.from = from
	c.to = to
	switch {
	case f.accumulates():
		f.add(slot, v, was, to)
		return f.markByFrame(f.sums.Result(slot), v, c, was)
	case f.Function == windowspec.Aggregate:
		return f.markByFrame(f.slide(v, c), v, c, c.from)
	case f.Function == windowspec.LastValue && from < to:
		return v.readMarked(to-1, f.Args[0])
	case f.Function == windowspec.LastValue, nth >= to:
		return value.Marked{}
	case !f.cumulative:
		return v.readMarked(nth, f.Args[0])
	case nth >= was:
		c.kept = v.readMarked(nth, f.Args[0])
		c.kept.Value = c.kept.Clone()
	}
	return c.kept
}

// markByFrame marks an aggregate's result if a row of its frame is capped, which is the
// only mark that reaches window functions. The view has the frame's rows from first on.
func (f *function) markByFrame(result value.Marked, v *view, c *cursor, first int) value.Marked {
	c.scanned = max(c.scanned, first)
	for ; v.marked && c.scanned < c.to; c.scanned++ {
		for _, arg := range f.Args {
			if v.readMarked(c.scanned, arg).Marks != 0 {
				c.unmarked = c.scanned + 1
			}
		}
	}
	if c.unmarked > c.from || c.kept.Marks != 0 {
		result.Marks |= value.Capped
		if f.cumulative {
			c.kept.Marks = value.Capped
		}
	}
	return result
}

// add accumulates the rows at the places [from, to).
func (f *function) add(slot uint32, v *view, from, to int) {
	for place := from; place < to; place++ {
		for i, arg := range f.Args {
			f.args[i] = v.read(place, arg)
		}
		f.sums.AddRow(slot, place, f.args)
	}
}

// A frame of up to fewRows is aggregated afresh, which needs no state.
const fewRows = 8

func (f *function) slide(v *view, c *cursor) value.Marked {
	if c.to <= c.from || f.newSlider == nil && c.to-c.from <= fewRows {
		f.sums.Clear(resultSlot)
		f.add(resultSlot, v, c.from, c.to)
		return f.sums.Result(resultSlot)
	}
	switch {
	case c.slider != nil:
	case f.newSlider != nil:
		c.slider = f.newSlider()
	default:
		c.slider = &stacks{}
	}
	return c.slider.slide(f, v, c)
}

func (f *function) size(slot uint32) int {
	if f.accumulates() {
		return f.sums.Size(slot)
	}
	return 0
}

func (f *function) append(dst []byte, slot uint32) []byte {
	if !f.Function.Framed() {
		return dst
	}
	c := f.cursors.At(slot)
	f.marked = f.marked || c.kept.Marks != 0
	dst = wire.AppendMarked(appendInts(dst, c.from, c.to, c.cut), c.kept)
	if f.accumulates() {
		dst = f.sums.Encode(dst, slot)
	}
	return dst
}

// read fills an empty slot.
func (f *function) read(r *wire.Reader, slot uint32) {
	if !f.Function.Framed() {
		return
	}
	c := f.cursors.At(slot)
	readInts(r, &c.from, &c.to, &c.cut)
	c.kept = r.Marked()
	c.kept.Value = c.kept.Clone()
	if f.accumulates() {
		f.sums.Decode(r, slot)
	}
}

func appendInts(dst []byte, numbers ...int) []byte {
	for _, n := range numbers {
		dst = binary.AppendUvarint(dst, uint64(n))
	}
	return dst
}

func readInts(r *wire.Reader, numbers ...*int) {
	for _, n := range numbers {
		*n = int(r.Uvarint() & math.MaxInt)
	}
}

package windowfn

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// frameState is where one function's frame is in one partition.
type frameState struct {
	from, to int // the frame is the rows [from, to); to may be below from
	cut      int // see twoStacks
	// kept serves a cumulative frame, whose rows are dropped. It is the value of
	// nth_value, or else has the marks of an aggregate's rows.
	kept value.Marked

	// The rest follows from the rows, so no checkpoint has it.

	slider slider // nil until it is needed
	// Among the rows before scannedEnd, none from unmarkedFrom on has marks.
	scannedEnd, unmarkedFrom int
}

// slider computes an aggregate over a frame whose bounds only move forward.
type slider interface {
	// slide catches up with the frame, which is not empty, and returns the aggregate.
	slide(f *function, rows *sortedRows, frame *frameState) value.Marked
	// release gives back the accumulators or values that the slider has from the function.
	release(f *function)
	// heapBytes estimates the heap that the slider holds besides those.
	heapBytes() int
}

// function is a Call, and its state for each slot of an evaluator.
type function struct {
	*windowspec.Call
	frames slab.Array[frameState] // by slot

	// cumulative means that a row never leaves the frame, and is not kept once it is
	// in the frame. An aggregate's accumulators are then indexed by the evaluator's
	// slots. Otherwise they are scratch space, which pool hands out to twoStacks.
	cumulative   bool
	accumulators *aggregate.Single // nil unless the function is an aggregate
	lists        bool              // as Spec.Lists
	newSlider    func() slider     // nil for an aggregate that twoStacks can serve
	args         []value.Value     // scratch space for one row
	pool         slab.Pool
	distinct     distinctValues
	buffer       []byte
}

// newFunction takes whether a window bounds the partitions. If so, a frame that only
// grows can keep its rows, which spares it a sketch, and a collection in each checkpoint.
func newFunction(call *windowspec.Call, hasWindow bool) *function {
	f := &function{
		Call:       call,
		cumulative: call.Frame.Start.Unbounded,
		args:       make([]value.Value, len(call.Args)),
	}
	if call.Function != windowspec.Aggregate {
		return f
	}

	spec := call.Spec()
	f.lists = spec.Lists()
	f.accumulators = aggregate.NewSingle(spec)
	f.accumulators.Grow(1)

	switch {
	case spec.Name == aggregate.Funnel:
		f.newSlider = func() slider { return &funnelSlider{ordered: aggregate.NewFunnelFrame(spec)} }
		return f // an accumulator keeps less than the rows of a frame that only grows
	case spec.Interpolates():
		fractions, _ := spec.Fractions()
		f.newSlider = func() slider { return &quantiles{fractions: &fractions} }
	case spec.Collects() || spec.Name == "approx_distinct":
		f.newSlider = func() slider { return newCollector(f) }
	case spec.Name == "approx_quantile":
		f.newSlider = func() slider { return &quantiles{} }
	}
	if f.newSlider != nil && hasWindow {
		f.cumulative = false
	}
	return f
}

// accumulates reports whether the function has an accumulator for each partition.
func (f *function) accumulates() bool { return f.cumulative && f.accumulators != nil }

func (f *function) grow(slots uint32) {
	if f.Function.Framed() {
		f.frames.Grow(slots)
	}
	if f.accumulates() {
		f.accumulators.Grow(slots)
	}
}

func (f *function) clear(slot uint32) {
	if !f.Function.Framed() {
		return
	}
	frame := f.frames.At(slot)
	if frame.slider != nil {
		frame.slider.release(f)
	}
	*frame = frameState{}
	if f.accumulates() {
		f.accumulators.Clear(slot)
	}
}

// firstNeeded returns the first row that a later frame can read.
func (f *function) firstNeeded(slot uint32) int {
	frame := f.frames.At(slot)
	if f.cumulative {
		return frame.to - 1
	}
	return min(frame.from, frame.to)
}

// evaluateFrame moves a slot's frame forward to the rows [from, to), and returns the result.
func (f *function) evaluateFrame(slot uint32, rows *sortedRows, from, to int) value.Marked {
	frame := f.frames.At(slot)
	previousTo := frame.to
	frame.from = from
	frame.to = to

	switch {
	case f.accumulates():
		f.accumulate(slot, rows, previousTo, to)
		return f.markIfCapped(f.accumulators.Result(slot), rows, frame, previousTo)
	case f.Function == windowspec.Aggregate:
		return f.markIfCapped(f.slide(rows, frame), rows, frame, from)
	case f.Function == windowspec.LastValue:
		if to <= from {
			return value.Marked{}
		}
		return rows.readMarked(to-1, f.Args[0])
	}

	// The function is nth_value.
	nth := from + int(f.N) - 1
	if nth >= to {
		return value.Marked{}
	}
	if !f.cumulative {
		return rows.readMarked(nth, f.Args[0])
	}
	if nth >= previousTo { // the row has just entered the frame
		frame.kept = rows.readMarked(nth, f.Args[0])
		frame.kept.Value = frame.kept.Clone()
	}
	return frame.kept
}

// markIfCapped marks an aggregate's result if a row of its frame is capped, which is
// the only mark that reaches window functions. rows has the frame's rows from firstHeld on.
func (f *function) markIfCapped(result value.Marked, rows *sortedRows, frame *frameState, firstHeld int) value.Marked {
	frame.scannedEnd = max(frame.scannedEnd, firstHeld)
	for ; rows.marked && frame.scannedEnd < frame.to; frame.scannedEnd++ {
		for _, arg := range f.Args {
			if rows.readMarked(frame.scannedEnd, arg).Marks != 0 {
				frame.unmarkedFrom = frame.scannedEnd + 1
			}
		}
	}

	if frame.unmarkedFrom > frame.from || frame.kept.Marks != 0 {
		result.Marks |= value.Capped
		if f.cumulative {
			frame.kept.Marks = value.Capped
		}
	}
	return result
}

// accumulate adds the rows [from, to) to an accumulator.
func (f *function) accumulate(accumulator uint32, rows *sortedRows, from, to int) {
	for row := from; row < to; row++ {
		for i, arg := range f.Args {
			f.args[i] = rows.read(row, arg)
		}
		f.accumulators.AddRow(accumulator, rows.time(row), row, f.args)
	}
}

// A frame of up to smallFrame rows is aggregated afresh, which needs no state.
const smallFrame = 8

// resultSlot is the accumulator in which the result of a sliding frame is put together.
const resultSlot = 0

// slide returns the aggregate of a frame that is not cumulative.
func (f *function) slide(rows *sortedRows, frame *frameState) value.Marked {
	size := frame.to - frame.from
	isSmall := f.newSlider == nil && size <= smallFrame
	if size <= 0 || isSmall {
		return f.aggregateAfresh(rows, frame)
	}

	if frame.slider == nil {
		if f.newSlider != nil {
			frame.slider = f.newSlider()
		} else {
			frame.slider = &twoStacks{}
		}
	}
	return frame.slider.slide(f, rows, frame)
}

// aggregateAfresh returns the aggregate of a frame, and keeps nothing for the next frame.
func (f *function) aggregateAfresh(rows *sortedRows, frame *frameState) value.Marked {
	f.accumulators.Clear(resultSlot)
	f.accumulate(resultSlot, rows, frame.from, frame.to)
	return f.accumulators.Result(resultSlot)
}

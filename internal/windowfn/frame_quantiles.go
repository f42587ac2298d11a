package windowfn

import (
	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// quantiles is the slider for median, quantile_cont and approx_quantile. It computes each exactly, with no cap.
type quantiles struct {
	fractions *aggregate.Fractions // nil for approx_quantile

	queue          []sample // the frame's numbers and times, in the order of their rows
	scannedEnd     int      // the rows before this number have been looked at
	numbers, times aggregate.Distribution
	scratch        []byte
}

type sample struct {
	row     int
	number  float64
	measure aggregate.Measure
}

func (q *quantiles) slide(f *function, rows *sortedRows, frame *frameState) value.Marked {
	for len(q.queue) > 0 && q.queue[0].row < frame.from {
		q.count(q.queue[0], -1)
		q.queue = q.queue[1:]
	}

	q.scannedEnd = max(q.scannedEnd, frame.from)
	for ; q.scannedEnd < frame.to; q.scannedEnd++ {
		number, measure, ok := q.read(rows.read(q.scannedEnd, f.Args[0]))
		if ok {
			added := sample{row: q.scannedEnd, number: number, measure: measure}
			q.queue = append(growByDoubling(q.queue, 1), added)
			q.count(added, 1)
		}
	}

	if len(q.queue) == 0 {
		return value.Marked{}
	}
	return value.Marked{Value: q.result(f)}
}

// read returns the number that stands for a value, and whether the value counts.
func (q *quantiles) read(v value.Value) (float64, aggregate.Measure, bool) {
	if q.fractions != nil {
		return q.fractions.Read(v)
	}
	number := v.Number()
	return number.Float64(), aggregate.Measure{Unit: v.Unit()}, !number.IsNull()
}

func (q *quantiles) count(s sample, copies int64) {
	if s.measure.IsTime {
		q.times.Add(s.number, copies)
	} else {
		q.numbers.Add(s.number, copies)
	}
}

// result takes a frame that has a sample. As in the aggregate, times count only if there is no other number.
func (q *quantiles) result(f *function) value.Value {
	unit := q.queue[0].measure.Unit
	switch {
	case q.numbers.Len() == 0:
		return q.fractions.Of(&q.times, aggregate.Measure{IsTime: true}, &q.scratch)
	case q.fractions != nil:
		return q.fractions.Of(&q.numbers, aggregate.Measure{Unit: unit}, &q.scratch)
	}
	fraction, _ := f.Spec().Quantile()
	rank := aggregate.NearestRank(fraction, float64(q.numbers.Len()))
	return value.Float(q.numbers.At(int64(rank)-1)).In(unit, &q.scratch)
}

func (q *quantiles) release(*function) {}

func (q *quantiles) heapBytes() int {
	return slab.SizeOf[quantiles]() + slab.SliceBytes(q.queue) + q.numbers.Bytes() + q.times.Bytes()
}

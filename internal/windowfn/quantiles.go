package windowfn

import (
	"cmp"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// quantiles is the slider for approx_quantile, which it computes exactly. It keeps
// the frame's numbers sorted in short runs, and a finger on the run of the last result.
type quantiles struct {
	queue []number // the frame's, by place
	end   int      // the place after the last that has been looked at

	runs           [][]float64 // none is empty
	finger, before int         // a run, and the numbers in those before it
	scratch        []byte
}

type number struct {
	place int
	x     float64
	unit  value.Unit
}

const longestRun = 256

func (q *quantiles) slide(f *function, v *view, c *cursor) value.Marked {
	for ; len(q.queue) > 0 && q.queue[0].place < c.from; q.queue = q.queue[1:] {
		q.remove(q.queue[0].x)
	}
	q.end = max(q.end, c.from)
	for ; q.end < c.to; q.end++ {
		arg := v.read(q.end, f.Args[0])
		if n := arg.Number(); !n.IsNull() {
			q.queue = append(doubled(q.queue, 1), number{place: q.end, x: n.Float64(), unit: arg.Unit()})
			q.insert(n.Float64())
		}
	}
	if len(q.queue) == 0 {
		return value.Marked{}
	}
	fraction, _ := f.Spec().Quantile()
	rank := aggregate.NearestRank(fraction, float64(len(q.queue)))
	return value.Marked{Value: value.Float(q.at(int(rank)-1)).In(q.queue[0].unit, &q.scratch)}
}

func (q *quantiles) empty(*function) {}

func (q *quantiles) heap() int {
	const inRuns = 12 // bytes for each number
	return slab.SizeOf[quantiles]() + slab.SliceBytes(q.queue) + len(q.queue)*inRuns
}

// find returns the run that has a number or should have it, and the place there.
func (q *quantiles) find(x float64) (run, place int) {
	run, _ = slices.BinarySearchFunc(q.runs[:len(q.runs)-1], x, func(r []float64, x float64) int { return cmp.Compare(r[len(r)-1], x) })
	place, _ = slices.BinarySearch(q.runs[run], x)
	return run, place
}

func (q *quantiles) insert(x float64) {
	if len(q.runs) == 0 {
		q.runs = append(q.runs, []float64{x})
		return
	}
	run, place := q.find(x)
	grown := slices.Insert(q.runs[run], place, x)
	q.runs[run] = grown
	if run < q.finger {
		q.before++
	}
	if half := len(grown) / 2; len(grown) >= longestRun {
		q.runs[run] = grown[:half]
		q.runs = slices.Insert(q.runs, run+1, slices.Clone(grown[half:]))
		if run < q.finger {
			q.finger++
		}
	}
}

func (q *quantiles) remove(x float64) {
	run, place := q.find(x)
	q.runs[run] = slices.Delete(q.runs[run], place, place+1)
	if run < q.finger {
		q.before--
	}
	if len(q.runs[run]) == 0 {
		q.runs = slices.Delete(q.runs, run, run+1)
		if run < q.finger {
			q.finger--
		}
	}
}

// at returns the number with so many before it.
func (q *quantiles) at(rank int) float64 {
	for rank < q.before {
		q.finger--
		q.before -= len(q.runs[q.finger])
	}
	for rank >= q.before+len(q.runs[q.finger]) {
		q.before += len(q.runs[q.finger])
		q.finger++
	}
	return q.runs[q.finger][rank-q.before]
}

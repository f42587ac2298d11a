package windowfn

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// peers is the places [start, end) of the rows that tie with the row in hand.
type peers struct {
	start, end int
	dense      int64 // counts such groups
}

// walker computes one Order's calls for a partition's rows, each in turn. It has
// a slot of state for each partition that is being walked.
type walker struct {
	keys      []windowspec.SortKey
	functions []*function
	results   []value.Marked

	usesPeers bool
	peers     slab.Array[peers]

	hasEdges      bool               // whether a RANGE has an offset, which makes the key a number or a time
	behind, ahead int                // the most rows that lag, and that lead or a ROWS frame, reach
	following     []windowspec.Bound // of RANGE frames
}

func newWalker(order *windowspec.Order, keepsRows bool) *walker {
	w := &walker{keys: order.Keys, results: make([]value.Marked, len(order.Calls))}
	for _, c := range order.Calls {
		w.functions = append(w.functions, newFunction(c, keepsRows))
		switch frame := c.Frame; {
		case c.Function == windowspec.Lag:
			w.behind = max(w.behind, int(c.N))
		case c.Function == windowspec.Lead:
			w.ahead = max(w.ahead, int(c.N))
		case c.Function == windowspec.RowNumber, c.Function == windowspec.Ntile:
		case c.Function.Framed() && !frame.Range:
			w.ahead = max(w.ahead, int(frame.End.Rows))
		default:
			w.usesPeers = true
			w.hasEdges = w.hasEdges || frame.Start.Edge != nil || frame.End.Edge != nil
			if frame.End.Rows > 0 {
				w.following = append(w.following, frame.End)
			}
		}
	}
	w.grow(1)
	return w
}

func (w *walker) grow(slots uint32) {
	if w.usesPeers {
		w.peers.Grow(slots)
	}
	for _, f := range w.functions {
		f.grow(slots)
	}
}

func (w *walker) prefetch(slot uint32) {
	if w.usesPeers {
		slab.Prefetch(w.peers.At(slot))
	}
	for _, f := range w.functions {
		if f.Function.Framed() {
			slab.Prefetch(f.cursors.At(slot))
		}
		if f.accumulates() {
			f.sums.Prefetch(slot)
		}
	}
}

func (w *walker) clear(slot uint32) {
	if w.usesPeers {
		*w.peers.At(slot) = peers{}
	}
	for _, f := range w.functions {
		f.clear(slot)
	}
}

// final reports whether no further row can change the results at a place. The
// view has every row with a time before the frontier, and no other.
func (w *walker) final(v *view, place int, frontier int64) bool {
	if place+w.ahead >= v.end {
		return false
	}
	for _, bound := range w.following {
		if waited := bound.Wait > 0 && v.time(place)+bound.Wait < frontier; !waited && w.against(v, v.end-1, sortable(v.read(place, bound.Edge), false)) <= 0 {
			return false
		}
	}
	return true
}

// wake returns the frontier at which time alone makes a place final, or the highest number.
func (w *walker) wake(v *view, place int) int64 {
	var longest int64
	for _, bound := range w.following {
		if bound.Wait == 0 {
			return math.MaxInt64
		}
		longest = max(longest, bound.Wait)
	}
	if longest == 0 || place+w.ahead >= v.end {
		return math.MaxInt64
	}
	return v.time(place) + longest + 1
}

// needed returns the first row that the places from one on can read.
func (w *walker) needed(slot uint32, place int) int {
	first := place - w.behind
	for _, f := range w.functions {
		if f.Function.Framed() {
			first = min(first, f.needed(slot))
		}
	}
	return first
}

// step returns each call's result at the place after the last. They are valid until the next step.
func (w *walker) step(slot uint32, v *view, place int) []value.Marked {
	var tied peers
	if w.usesPeers {
		p := w.peers.At(slot)
		if place == p.end {
			*p = peers{start: place, end: place + 1, dense: p.dense + 1}
			for p.end < v.end && compareRows(w.keys, v.log, place, p.end, v.asText) == 0 {
				p.end++
			}
		}
		tied = *p
	}
	for i, f := range w.functions {
		switch {
		case f.Function.Framed():
			c := f.cursors.At(slot)
			from := w.bound(v, place, f.Frame.Range, f.Frame.Start, c.from, tied.start, 0)
			to := w.bound(v, place, f.Frame.Range, f.Frame.End, c.to, tied.end, 1)
			w.results[i] = f.over(slot, v, from, to)
		case f.Function == windowspec.Lag, f.Function == windowspec.Lead:
			w.results[i] = neighbour(f.Call, v, place)
		default:
			w.results[i] = value.Marked{Value: positional(f.Call, v, place, tied)}
		}
	}
	return w.results
}

// against compares the first sort key at a place with an edge.
func (w *walker) against(v *view, place int, edge value.Value) int {
	return compareByKey(&w.keys[0], sortable(readSortKey(&w.keys[0], v.log, place), false), edge)
}

// bound returns the place at which a frame starts (beyond is 0), or the one after
// its end (beyond is 1). Neither ever goes back from where it was.
func (w *walker) bound(v *view, place int, isRange bool, b windowspec.Bound, was, tied, beyond int) int {
	switch {
	case b.Unbounded:
		return beyond * v.end
	case !isRange:
		return min(max(place+int(b.Rows)+beyond, 0), v.end)
	case b.Edge == nil:
		return tied
	}
	edge := sortable(v.read(place, b.Edge), false)
	if edge.IsNull() {
		return max(was, tied)
	}
	for was < v.end && w.against(v, was, edge) < beyond {
		was++
	}
	return was
}

// positional computes a function of the place alone.
func positional(c *windowspec.Call, v *view, place int, tied peers) value.Value {
	switch c.Function {
	case windowspec.RowNumber:
		return value.Int(int64(place + 1))
	case windowspec.Rank:
		return value.Int(int64(tied.start + 1))
	case windowspec.DenseRank:
		return value.Int(tied.dense)
	case windowspec.PercentRank:
		return value.Float(float64(tied.start) / float64(max(v.end-1, 1)))
	case windowspec.CumeDist:
		return value.Float(float64(tied.end) / float64(v.end))
	default:
		return value.Int(int64(tile(place, v.end, int(c.N))))
	}
}

// neighbour computes lag or lead.
func neighbour(c *windowspec.Call, v *view, place int) value.Marked {
	other := place + int(c.N)
	if c.Function == windowspec.Lag {
		other = place - int(c.N)
	}
	if other < 0 || other >= v.end {
		return v.readMarked(place, c.Args[1])
	}
	return v.readMarked(other, c.Args[0])
}

// tile deals rows into buckets, of which the first get one more if they do not divide evenly.
func tile(place, rows, buckets int) int {
	size := rows / buckets
	larger := rows % buckets
	if place < larger*(size+1) {
		return place/(size+1) + 1
	}
	return (place-larger)/size + 1
}

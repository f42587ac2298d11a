package windowfn

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/collate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// peerGroup is the rows [start, end) that tie with the current row in every sort key.
type peerGroup struct {
	start, end int
	denseRank  int64 // counts the peer groups so far
}

// evaluator computes one Order's calls for the sorted rows of a partition, one row
// after another. It has a slot of state for each partition that it is working through.
type evaluator struct {
	keys      []windowspec.SortKey
	functions []*function
	results   []value.Marked // one for each function

	usesPeers bool
	peers     slab.Array[peerGroup] // by slot

	hasRangeOffsets bool               // whether a RANGE has an offset, which makes the key a number or a time
	lookBehind      int                // the most rows that a lag reaches back
	lookAhead       int                // the most rows that a lead or a ROWS frame reaches ahead
	following       []windowspec.Bound // the ends of the RANGE frames that reach ahead
}

// newEvaluator takes whether a window bounds the partitions, as newFunction does.
func newEvaluator(order *windowspec.Order, hasWindow bool) *evaluator {
	e := &evaluator{
		keys:    order.Keys,
		results: make([]value.Marked, len(order.Calls)),
	}
	for _, call := range order.Calls {
		e.functions = append(e.functions, newFunction(call, hasWindow))
		e.noteRowsRead(call)
	}
	e.grow(1)
	return e
}

// noteRowsRead records which rows a call reads besides the current row.
func (e *evaluator) noteRowsRead(call *windowspec.Call) {
	if call.Function == windowspec.RowNumber || call.Function == windowspec.Ntile {
		return
	}

	frame := call.Frame
	switch {
	case call.Function == windowspec.Lag:
		e.lookBehind = max(e.lookBehind, int(call.N))
	case call.Function == windowspec.Lead:
		e.lookAhead = max(e.lookAhead, int(call.N))
	case call.Function.Framed() && !frame.Range:
		e.lookAhead = max(e.lookAhead, int(frame.End.Rows))
	default: // a rank, or a RANGE frame
		e.usesPeers = true
		if frame.Start.Edge != nil || frame.End.Edge != nil {
			e.hasRangeOffsets = true
		}
		if frame.End.Rows > 0 {
			e.following = append(e.following, frame.End)
		}
	}
}

func (e *evaluator) grow(slots uint32) {
	if e.usesPeers {
		e.peers.Grow(slots)
	}
	for _, f := range e.functions {
		f.grow(slots)
	}
}

func (e *evaluator) prefetch(slot uint32) {
	if e.usesPeers {
		slab.Prefetch(e.peers.At(slot))
	}
	for _, f := range e.functions {
		if f.Function.Framed() {
			slab.Prefetch(f.frames.At(slot))
		}
		if f.accumulates() {
			f.accumulators.Prefetch(slot)
		}
	}
}

func (e *evaluator) clear(slot uint32) {
	if e.usesPeers {
		*e.peers.At(slot) = peerGroup{}
	}
	for _, f := range e.functions {
		f.clear(slot)
	}
}

// isFinal reports whether no further row can change a row's results. rows has every
// row with a time before the frontier, and no other row.
func (e *evaluator) isFinal(rows *sortedRows, row int, frontier int64) bool {
	if row+e.lookAhead >= rows.end {
		return false
	}

	// A RANGE frame is complete once time has passed its end, or a row beyond its end has come.
	for _, bound := range e.following {
		if bound.Wait > 0 && rows.time(row)+bound.Wait < frontier {
			continue
		}
		edge := collate.Normalize(rows.read(row, bound.Edge), false)
		if e.compareToEdge(rows, rows.end-1, edge) <= 0 {
			return false
		}
	}
	return true
}

// finalAt returns the frontier at which time alone makes a row final, or math.MaxInt64 if it never does.
func (e *evaluator) finalAt(rows *sortedRows, row int) int64 {
	var longestWait int64
	for _, bound := range e.following {
		if bound.Wait == 0 {
			return math.MaxInt64
		}
		longestWait = max(longestWait, bound.Wait)
	}
	if longestWait == 0 || row+e.lookAhead >= rows.end {
		return math.MaxInt64
	}
	return rows.time(row) + longestWait + 1
}

// firstNeeded returns the first row that evaluating the rows from next on can read. It may be negative.
func (e *evaluator) firstNeeded(slot uint32, next int) int {
	first := next - e.lookBehind
	for _, f := range e.functions {
		if f.Function.Framed() {
			first = min(first, f.firstNeeded(slot))
		}
	}
	return first
}

// evaluate returns each call's result for a row, which must follow the slot's
// previous row. The results are valid until the next call.
func (e *evaluator) evaluate(slot uint32, rows *sortedRows, row int) []value.Marked {
	var peers peerGroup
	if e.usesPeers {
		group := e.peers.At(slot)
		if row == group.end {
			group.start = row
			group.end = row + 1
			group.denseRank++
			for group.end < rows.end && compareRows(e.keys, rows.rowLog, row, group.end, rows.asText) == 0 {
				group.end++
			}
		}
		peers = *group
	}

	for i, f := range e.functions {
		switch {
		case f.Function.Framed():
			previous := f.frames.At(slot)
			from := e.frameBound(rows, row, f.Frame.Range, f.Frame.Start, previous.from, peers.start, frameStart)
			to := e.frameBound(rows, row, f.Frame.Range, f.Frame.End, previous.to, peers.end, frameEnd)
			e.results[i] = f.evaluateFrame(slot, rows, from, to)
		case f.Function == windowspec.Lag, f.Function == windowspec.Lead:
			e.results[i] = lagOrLead(f.Call, rows, row)
		default:
			e.results[i] = value.Marked{Value: ranking(f.Call, rows, row, peers)}
		}
	}
	return e.results
}

// compareToEdge compares a row's first sort key with the edge of a RANGE frame.
func (e *evaluator) compareToEdge(rows *sortedRows, row int, edge value.Value) int {
	key := &e.keys[0]
	return compareValues(key, collate.Normalize(rows.sortValue(row, key), false), edge)
}

// The sides of a frame. A frame's end is exclusive, so the side is also what to add to an inclusive bound.
const (
	frameStart = 0
	frameEnd   = 1
)

// frameBound returns one side of a row's frame: its first row, or the row after its
// last. previous is that side of the previous row's frame, which it never goes back
// from, and peerBound is that side of the row's peer group.
func (e *evaluator) frameBound(
	rows *sortedRows, row int, isRange bool, bound windowspec.Bound, previous, peerBound, side int,
) int {
	switch {
	case bound.Unbounded && side == frameStart:
		return 0
	case bound.Unbounded:
		return rows.end
	case !isRange:
		return min(max(row+int(bound.Rows)+side, 0), rows.end)
	case bound.Edge == nil:
		return peerBound
	}

	edge := collate.Normalize(rows.read(row, bound.Edge), false)
	if edge.IsNull() {
		return max(previous, peerBound)
	}
	// The start passes the rows before the edge, and the end also passes the rows at the edge.
	next := previous
	for next < rows.end && e.compareToEdge(rows, next, edge) < side {
		next++
	}
	return next
}

// ranking computes a function that depends only on the positions of a row and its peers.
func ranking(call *windowspec.Call, rows *sortedRows, row int, peers peerGroup) value.Value {
	switch call.Function {
	case windowspec.RowNumber:
		return value.Int(int64(row + 1))
	case windowspec.Rank:
		return value.Int(int64(peers.start + 1))
	case windowspec.DenseRank:
		return value.Int(peers.denseRank)
	case windowspec.PercentRank:
		return value.Float(float64(peers.start) / float64(max(rows.end-1, 1)))
	case windowspec.CumeDist:
		return value.Float(float64(peers.end) / float64(rows.end))
	default:
		return value.Int(int64(ntile(row, rows.end, int(call.N))))
	}
}

func lagOrLead(call *windowspec.Call, rows *sortedRows, row int) value.Marked {
	other := row + int(call.N)
	if call.Function == windowspec.Lag {
		other = row - int(call.N)
	}
	if other < 0 || other >= rows.end {
		return rows.readMarked(row, call.Args[1]) // the default
	}
	return rows.readMarked(other, call.Args[0])
}

// ntile returns a row's bucket, from 1. If the rows do not divide evenly, the first buckets get one more row.
func ntile(row, rows, buckets int) int {
	size := rows / buckets
	largerBuckets := rows % buckets
	if row < largerBuckets*(size+1) {
		return row/(size+1) + 1
	}
	return (row-largerBuckets)/size + 1
}

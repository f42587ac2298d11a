package session

import (
	"iter"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// This file implements operator.Inspector for both operators.

func (o *plain) Size() operator.Size {
	return operator.Size{
		Open:   o.Count(operator.Open),
		Closed: o.Count(operator.Closed),
	}
}

func (o *plain) Bytes() int {
	expiredSessionBytes := o.expiredSessions.Bytes() + o.expiredSessions.index.Bytes()
	return o.Table.Bytes() + o.nodes.Bytes() + expiredSessionBytes + o.timers.bytes()
}

func (t *timers) bytes() int {
	const bucketBytes = 64 // with its entry in the map
	return (len(t.buckets)+len(t.spares))*bucketBytes + t.starts.Bytes() + t.near.Bytes()
}

func (o *plain) sessions() iter.Seq[operator.Result] {
	return o.Windows(operator.Closed, func(slot uint32) operator.Result {
		result := o.result(slot)
		if o.Phase(slot) == operator.Closed {
			result.Reason = string(windowspec.ByGap)
		}
		return result
	})
}

func (o *plain) Usage(yield func(operator.KeyUsage)) { o.MeasureWindows(o.sessions(), yield) }

func (o *plain) Show(encodedKey string, out *operator.Output) []operator.WindowState {
	return o.AppendWindowsOf(encodedKey, o.sessions(), out)
}

func (o *ruled) Size() operator.Size {
	return operator.Size{
		Open:    o.Count(operator.Open),
		Waiting: o.waiting.Len(),
	}
}

func (o *ruled) Bytes() int {
	sessionBytes := o.sessions.Bytes() + o.timers.Bytes() + slab.SliceBytes(o.splitBuffer)
	return o.Table.Bytes() + sessionBytes + o.waiting.Bytes()
}

// openSessions leaves out the closed sessions, which no event can change.
func (o *ruled) openSessions() iter.Seq[operator.Result] { return o.Windows(operator.Open, o.result) }

func (o *ruled) Usage(yield func(operator.KeyUsage)) {
	o.MeasureWindows(o.openSessions(), yield)
	operator.MeasureWaiting(o.waiting.Rows, o.Layout, yield)
}

func (o *ruled) Show(encodedKey string, out *operator.Output) []operator.WindowState {
	return o.AppendWindowsOf(encodedKey, o.openSessions(), out)
}

package session

import (
	"iter"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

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

package session

import (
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
	return o.Table.Bytes() + expiredSessionBytes + o.timers.bytes() + o.branches.bytes()
}

func (o *plain) SpareBytes() int { return o.SpareWith(o.timers.bytes() + o.branches.bytes()) }

// describe is result, with the reason for the end of a closed session.
func (o *plain) describe(slot uint32) operator.Result {
	result := o.result(slot)
	if o.Phase(slot) == operator.Closed {
		result.Reason = string(windowspec.ByGap)
	}
	return result
}

func (o *plain) Usage(yield func(operator.KeyUsage)) {
	o.MeasureWindows(o.Windows(operator.Closed, o.describe), yield)
}

func (o *plain) Show(encodedKey string, out *operator.Output) []operator.WindowState {
	var sessions []operator.Result
	for _, slot := range o.sessionsOf(encodedKey) {
		sessions = append(sessions, o.describe(slot))
	}
	return o.ShowWindows(sessions, out)
}

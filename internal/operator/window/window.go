// Package window aggregates over windows whose bounds follow from a row alone:
// tumbling, sliding and instant windows, and windows that rows bring from a subquery.
//
// There are two operators. The tumbling one serves rows that are each in one window,
// and the sliding one serves windows that overlap or leave gaps. Both take rows in
// any order, and close windows in the order of their ends.
package window

import (
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// New returns an empty operator for the window.
func New(window windowspec.Fixed, spec operator.Spec) operator.Operator {
	if window.Slides() {
		return newSliding(window, spec)
	}
	return newTumbling(window, spec)
}

// appendUnlessScreened is Table.AppendPane, but leaves out a result that the Output's Screen does not admit.
func appendUnlessScreened(
	t *operator.Table, r *operator.Result, historySlot uint32, timing operator.Timing, out *operator.Output,
) {
	if out.Screen == nil || t.Panes.Kept || out.Screen.Admits(*r, t.Accumulators) {
		t.AppendPane(r, historySlot, timing, out)
		return
	}
	out.Weight += operator.SlotOverhead + t.Accumulators.ResultSize(r.Slot)
}

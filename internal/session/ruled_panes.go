package session

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/slab"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// pastPane is the latest pane that was emitted with an _id.
type pastPane struct {
	id        operator.WindowID
	nextIndex uint64
	isLive    bool // false once HAVING has retracted the pane
}

// paneHistories has the panes that each session's next pane supersedes.
//
// A pane belongs to the last session whose _id is not above the pane's own, or else to its key's
// first session. So one session never voids an _id that another session uses, however they are cut.
type paneHistories struct {
	bySlot    slab.Array[[]pastPane] // grown only once there are panes
	heapBytes int
}

func (h *paneHistories) of(slot uint32) []pastPane {
	if !h.bySlot.Covers(slot) {
		return nil
	}
	return *h.bySlot.At(slot)
}

func (h *paneHistories) set(slot uint32, panes []pastPane) {
	if panes == nil && h.of(slot) == nil {
		return
	}
	h.bySlot.Grow(slot + 1)
	h.heapBytes += slab.SliceBytes(panes) - slab.SliceBytes(h.of(slot))
	*h.bySlot.At(slot) = panes
}

// merge moves all the panes of one slot to another.
func (h *paneHistories) merge(into, from uint32) {
	// Appending the shorter list keeps a chain of merges from taking quadratic time.
	longer := h.of(into)
	shorter := h.of(from)
	if len(longer) < len(shorter) {
		longer, shorter = shorter, longer
	}
	h.set(from, nil)
	h.set(into, append(longer, shorter...))
}

// move gives the panes of one slot that meet a condition to another slot, and reports whether there were any.
func (h *paneHistories) move(into, from uint32, moves func(pastPane) bool) bool {
	if !slices.ContainsFunc(h.of(from), moves) {
		return false
	}
	for _, pane := range h.of(from) {
		if moves(pane) {
			h.set(into, append(h.of(into), pane))
		}
	}
	h.set(from, slices.DeleteFunc(h.of(from), moves))
	return true
}

func (s *ruledSession) id() operator.WindowID {
	return operator.WindowID{Start: s.first.time, Number: uint64(s.number)}
}

func (k *ruledKey) expiredID() operator.WindowID {
	return operator.WindowID{Start: k.expiredStart, Number: uint64(k.expiredNumber)}
}

// dividePanes gives each pane of two adjacent sessions to the session that it belongs to.
func (o *ruled) dividePanes(slot, next uint32) {
	boundary := o.sessions.At(next).id()
	movedOn := o.panes.move(next, slot, func(p pastPane) bool { return p.id.Compare(boundary) >= 0 })
	movedBack := o.panes.move(slot, next, func(p pastPane) bool { return p.id.Compare(boundary) < 0 })
	if movedOn || movedBack {
		o.markSessionChanged(slot)
		o.markSessionChanged(next)
	}
}

// result describes a session, and gives no reason for its end.
func (o *ruled) result(slot uint32) operator.Result {
	s := o.sessions.At(slot)
	return operator.Result{
		Slot:   slot,
		Key:    o.Keys.Get(o.keyOf(s).stored),
		Start:  s.first.time,
		End:    s.end,
		Number: uint64(s.number),
	}
}

// emitEarly writes an early pane of a stale session. It first settles the session's key, which may free the slot.
func (o *ruled) emitEarly(slot uint32, out *operator.Output) {
	if key := o.keyOf(o.sessions.At(slot)); key.unsettledCount > 0 {
		o.settleThrough(o.tree.earliest(key.sessions), afterAll, out)
	}
	if o.Phase(slot) == operator.Open {
		o.emit(slot, operator.EarlyPane, out)
	}
}

// emit writes a pane of a settled session.
func (o *ruled) emit(slot uint32, timing operator.Timing, out *operator.Output) {
	s := o.sessions.At(slot)
	o.completeAccumulators(slot, out)
	result := o.result(slot)
	if timing != operator.EarlyPane {
		result.Reason = string(closeReasons[s.reason])
	}
	result.End = o.resultEnd(s)
	o.AppendResult(&result, out)

	// A session that emitted before the settings changed is still corrected.
	var pane operator.Pane
	if o.spec.Revises || len(o.panes.of(slot)) > 0 {
		pane = o.supersede(slot, out)
		pane.Timing = timing
	}
	out.Panes = append(out.Panes, pane)
	out.Weight += operator.ResultOverhead*(1+len(pane.Voids)) + len(result.Key) + o.Accumulators.ResultSize(slot)

	if o.Panes.IsStale(slot) {
		o.Panes.MarkUpToDate(slot)
	}
	o.markSessionChanged(slot)
}

// resultEnd returns the end of a session's result, which is later than the session's own if a later stage could no
// longer take that.
//
// Where the stages follow holds, each key has a time of its own, which may be far behind the least end. But without
// rules, the later stages went right up to the key's next row. So a session that such a row ends needs a microsecond.
func (o *ruled) resultEnd(s *ruledSession) int64 {
	if o.Parking == nil {
		return max(s.end, o.rules.leastEnd)
	}
	if s.end < o.rules.leastEnd && s.reason != byGap && o.isFollowedAtEnd(s) {
		return s.end + 1
	}
	return s.end
}

// isFollowedAtEnd reports whether the key's next session starts just where a session ends.
func (o *ruled) isFollowedAtEnd(s *ruledSession) bool {
	_, next := o.tree.around(o.keyOf(s).sessions, s.last)
	return next != 0 && o.sessions.At(next).first.time == s.end
}

// supersede returns the index and the voids of the latest result, and makes that result its session's only pane.
func (o *ruled) supersede(slot uint32, out *operator.Output) (pane operator.Pane) {
	id := o.sessions.At(slot).id()
	isEmitted := out.LastResultPasses()
	past := o.panes.of(slot)
	for _, superseded := range past {
		pane.Index = max(pane.Index, superseded.nextIndex)
		// A live pane with the same _id needs no void, because this pane replaces it.
		if superseded.isLive && (!isEmitted || superseded.id != id) {
			pane.Voids = append(pane.Voids, superseded.id)
		}
	}
	slices.SortFunc(pane.Voids, operator.WindowID.Compare)

	latest := pastPane{
		id:        id,
		nextIndex: pane.Index,
		isLive:    isEmitted,
	}
	if isEmitted || len(pane.Voids) > 0 {
		latest.nextIndex++
	}
	if len(past) > 1 {
		past = nil
	}
	if latest.nextIndex > 0 {
		o.panes.set(slot, append(past[:0], latest))
	}
	return pane
}

// withdrawal returns the pane that voids all of a session's live panes.
func (o *ruled) withdrawal(slot uint32) operator.Pane { return withdrawalOf(o.panes.of(slot)) }

func withdrawalOf(panes []pastPane) (pane operator.Pane) {
	for _, past := range panes {
		pane.Index = max(pane.Index, past.nextIndex)
		if past.isLive {
			pane.Voids = append(pane.Voids, past.id)
		}
	}
	return pane
}

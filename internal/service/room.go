package service

import "github.com/sessionizer/sessionizer/internal/service/pace"

// A barrier that starts early bounds memory, and has two costs. It takes the brokers' round trips, and it checkpoints
// state that the next barrier would checkpoint again. So a barrier's room is small where both costs are, as while
// windows only open or only close, and grows with them.

const (
	// A barrier has room for usualRoomBytes, or for a part of a large state, beside which that is little.
	usualRoomBytes   = 8 << 20
	statePerRoomByte = 8
	// roomPerRewrittenByte keeps the checkpoint of earlier state to a small part of a full barrier.
	roomPerRewrittenByte = 6
	// waitingRowsRoom is how many times the room shuffled rows may fill while they wait for the barrier in flight.
	waitingRowsRoom = 4
)

// allowance returns how many bytes may wait for the next barrier.
func (r *replica) allowance() int {
	inFlight := r.barrier != nil
	return min(r.governor.allowance(inFlight), barrierRoom(r.pacer, r.tasks, inFlight))
}

// barrierFull reports whether the next barrier holds all that it may.
func (r *replica) barrierFull() bool { return r.tasks.pendingBytes() >= r.allowance() }

// barrierRoom returns how many bytes are worth gathering, as far as the brokers' rate allows.
func barrierRoom(pacer *pace.Pacer, table *taskTable, inFlight bool) int {
	if pacer.Limit() <= usualRoomBytes {
		return pacer.Limit()
	}
	var stateBytes, extra int
	for _, t := range table.all() {
		stateBytes += t.frozenStateBytes
		extra += t.roomForRewrites()
		if inFlight && t.State() == nil {
			extra += t.PendingBytes() - t.PendingBytes()/waitingRowsRoom
		}
	}
	room := max(usualRoomBytes, stateBytes/statePerRoomByte, pacer.WorthRoundTrips())
	return min(room+extra, pacer.Limit())
}

// roomForRewrites returns what the task adds to a barrier's room, so that its windows are checkpointed less often.
func (t *runningTask) roomForRewrites() int {
	state := t.State()
	if state == nil {
		return 0
	}
	// This errs on the low side, since new state takes more bytes in memory than in a checkpoint.
	grown := max(0, state.Bytes()-t.frozenStateBytes)
	rewritten := max(0, state.PendingBytes()-grown)

	// Waiting saves little until the changes are frequent enough to meet the same window twice. Nor does it while a
	// backlog of results keeps the task from its records.
	size := state.Size()
	turnover := min(1, float64(t.counts.Total())/float64(max(1, size.Held()+size.Keys)))
	if t.Tier() > 0 && t.counts.Total() == 0 && !t.HasBacklog() {
		turnover = 1 // the rows of a later stage are not counted
	}
	factor := roomPerRewrittenByte * turnover * turnover
	if t.HasBacklog() {
		factor = min(factor, 1)
	}
	return int(factor * float64(rewritten))
}

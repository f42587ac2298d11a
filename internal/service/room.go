package service

import "github.com/sessionizer/sessionizer/internal/service/pace"

// A barrier that starts early bounds memory, and has two costs. It takes the brokers' round trips, and it checkpoints
// state that the next barrier would checkpoint again. So a barrier's room is small where both costs are, as while
// windows only open or only close, and grows with them.

const (
	usualRoomBytes = 16 << 20
	// roomPerRewrittenByte keeps the checkpoint of earlier state to a small part of a full barrier.
	roomPerRewrittenByte = 4
)

// allowance returns how many bytes may wait for the next barrier.
func (r *replica) allowance() int {
	return min(r.governor.allowance(r.barrier != nil), barrierRoom(r.pacer, r.tasks))
}

// barrierFull reports whether the next barrier holds all that it may.
func (r *replica) barrierFull() bool { return r.tasks.pendingBytes() >= r.allowance() }

// barrierRoom returns how many bytes are worth gathering, as far as the brokers' rate allows.
func barrierRoom(pacer *pace.Pacer, table *taskTable) int {
	room := max(usualRoomBytes, pacer.WorthRoundTrips())
	if room < pacer.Limit() {
		for _, t := range table.all() {
			room += roomPerRewrittenByte * t.rewrittenBytes()
		}
	}
	return min(room, pacer.Limit())
}

// rewrittenBytes estimates how much of the task's next checkpoint replaces what earlier checkpoints have stored. It
// errs on the low side, since new state takes more bytes in memory than in a checkpoint.
func (t *runningTask) rewrittenBytes() int {
	state := t.State()
	if state == nil {
		return 0
	}
	grown := max(0, state.Bytes()-t.frozenStateBytes)
	return max(0, state.PendingBytes()-grown)
}

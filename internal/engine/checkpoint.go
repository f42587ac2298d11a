package engine

import (
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// A checkpoint is a series of sections: the event watermark, one for each stage, and then any that apply of the
// seen ids, the inbox, its fragments, the erased subjects, the inherited times, the watermark generator, the flushes
// and the cursor. docs/internals.md gives the layouts.

// ChangedBytes estimates the size of the next checkpoint.
func (s *State) ChangedBytes() int {
	bytes := s.erased.ChangedBytes()
	for _, op := range s.operators {
		bytes += op.ChangedBytes()
	}
	if s.seen != nil {
		bytes += s.seen.ChangedBytes()
	}
	if s.inbox != nil {
		bytes += s.inbox.Partials.ChangedBytes()
	}
	return bytes
}

// PendingBytes estimates what the next barrier gets from the state, beyond what the Sink has had.
func (s *State) PendingBytes() int {
	return s.ChangedBytes() + s.Unsent()*2*operator.ResultOverhead + s.live.pendingBytes()
}

// BeginBase starts a base with the next checkpoint. Once SweepBase reports the base complete, the checkpoints
// from its first on are enough to restore from.
func (s *State) BeginBase() {
	for _, op := range s.operators {
		op.BeginBase()
	}
	s.sweptOperators = 0
	s.erased.BeginBase()
	s.live.beginBase()
	if s.seen != nil {
		s.seen.BeginBase()
	}
	if s.inbox != nil {
		s.inbox.Partials.BeginBase()
	}
}

// SweepBase adds about the given bytes of the base to the next checkpoint, and reports whether that completes
// the base.
func (s *State) SweepBase(bytes int) (complete bool) {
	return s.live.noteSweep(s.sweep(s.live.limitSweep(bytes)))
}

func (s *State) sweep(bytes int) (complete bool) {
	limit := s.ChangedBytes() + bytes
	for _, op := range s.operators[s.sweptOperators:] {
		if !op.SweepBase(limit - s.ChangedBytes()) {
			return false
		}
		s.sweptOperators++
	}
	if !s.erased.SweepBase(limit - s.ChangedBytes()) {
		return false
	}
	if s.seen == nil {
		return true
	}
	return s.seen.SweepBase(limit - s.ChangedBytes())
}

// AppendChanges appends a checkpoint of what has changed since the last checkpoint. It belongs in the same
// barrier as the Sender's Parcel.
func (s *State) AppendChanges(dst []byte) []byte {
	s.isSaved = true
	s.hasErased = false
	dst = slices.Grow(dst, s.ChangedBytes())
	dst = wire.AppendSection(dst, wire.EventWatermark, func(dst []byte) []byte {
		return binary.AppendVarint(dst, s.eventWatermark)
	})
	var lastSection int
	for _, op := range s.operators {
		lastSection = len(dst)
		dst = op.AppendChanges(dst)
	}
	s.live.noteSection(dst[lastSection:])

	if s.seen != nil {
		dst = wire.AppendSection(dst, wire.SeenIDsByKeyGroup, func(dst []byte) []byte {
			dst = wire.AppendString(dst, s.job.stage(0).EventIDText())
			return s.seen.AppendChanges(dst, s.expiry())
		})
	}
	if s.inbox != nil {
		dst = wire.AppendSection(dst, wire.ShuffleInbox, s.inbox.Append)
		dst = s.inbox.Partials.AppendSection(dst)
	}
	dst = s.erased.AppendSection(dst)
	dst = s.inherited.appendSection(dst)
	dst = s.generator.AppendSection(dst)
	dst = s.flush.appendSection(dst)
	return s.cursor.AppendSection(dst)
}

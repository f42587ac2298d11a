package engine

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// A checkpoint is a series of sections. docs/internals.md gives the layouts.

// ChangedBytes estimates the size of the next checkpoint.
func (s *State) ChangedBytes() (bytes int) {
	for _, o := range s.operators {
		bytes += o.ChangedBytes()
	}
	if s.seen != nil {
		bytes += s.seen.ChangedBytes()
	}
	return bytes
}

// PendingBytes estimates what the next barrier gets from the state, beyond what the Sink has had.
func (s *State) PendingBytes() int { return s.ChangedBytes() + s.Unsent()*2*operator.ResultOverhead }

// BeginBase starts a base with the next checkpoint. Once SweepBase reports it
// complete, the checkpoints from that one on are enough to restore from.
func (s *State) BeginBase() {
	for _, o := range s.operators {
		o.BeginBase()
	}
	s.swept = 0
	if s.seen != nil {
		s.seen.BeginBase()
	}
}

// SweepBase adds about so many bytes of the base to the next checkpoint, and
// reports whether that completes it.
func (s *State) SweepBase(bytes int) (complete bool) {
	limit := s.ChangedBytes() + bytes
	for ; s.swept < len(s.operators); s.swept++ {
		if !s.operators[s.swept].SweepBase(limit - s.ChangedBytes()) {
			return false
		}
	}
	return s.seen == nil || s.seen.SweepBase(limit-s.ChangedBytes())
}

// AppendChanges writes a checkpoint of what has changed since the last. It belongs
// in the same barrier as the Sender's Parcel.
func (s *State) AppendChanges(dst []byte) []byte {
	dst = slices.Grow(dst, s.ChangedBytes())
	dst = wire.AppendSection(dst, wire.SourceTime, func(dst []byte) []byte { return binary.AppendVarint(dst, s.eventWatermark) })
	for _, o := range s.operators {
		dst = o.AppendChanges(dst)
	}
	if s.seen != nil {
		dst = wire.AppendSection(dst, wire.SeenIDs, func(dst []byte) []byte {
			return s.seen.AppendChanges(wire.AppendString(dst, s.job.stage(0).EventIDText()), s.expiry())
		})
	}
	if s.inbox != nil {
		dst = wire.AppendSection(dst, wire.ShuffleInbox, s.inbox.Append)
	}
	if slices.ContainsFunc(s.operators, operator.Operator.Marked) {
		dst = wire.AppendSection(dst, wire.Marks, func(dst []byte) []byte { return dst })
	}
	return s.cursor.AppendSection(dst)
}

// Restore fills a new State from a chain of checkpoints, oldest first, each with the fingerprint that
// it was written under. Those may differ from the plan's in their aggregates. One that is new is NULL
// in each window that lacks some of its events. Ids of another DEDUP_BY are left out.
func (s *State) Restore(chain [][]byte, fingerprints []plan.Identity) error {
	if len(fingerprints) != len(chain) {
		return fmt.Errorf("there are %d fingerprints for %d checkpoints", len(fingerprints), len(chain))
	}
	carries, err := carriesFrom(fingerprints, s.job.Plan)
	if err != nil {
		return err
	}
	var (
		stages = make([][]operator.Stored, len(s.operators))
		ids    [][]byte
		inbox  []byte
	)
	for number, checkpoint := range chain {
		r := wire.NewReader(checkpoint)
		var size int
		s.eventWatermark, size = binary.Varint(r.SectionOf(wire.SourceTime))
		if size <= 0 {
			return wire.ErrMalformed
		}
		for i := range stages {
			stored := operator.Stored{Section: r.Section()}
			if carries[number] != nil {
				stored.Migration = carries[number][s.From+i]
			}
			stages[i] = append(stages[i], stored)
		}
		for r.Len() > 0 {
			switch section := r.Section(); section.Kind {
			case wire.SeenIDs:
				content := wire.NewReader(section.Content)
				if fingerprints[number].Spells(string(content.Bytes()), s.job.stage(0).EventIDText()) {
					ids = append(ids, content.Take(content.Len()))
				}
			case wire.ShuffleInbox:
				inbox = section.Content
			case wire.Marks:
			case wire.EventCursor:
				if err := s.cursor.Restore(section.Content); err != nil {
					return err
				}
			default:
				return fmt.Errorf("it has a section of kind %d, which this release does not know", section.Kind)
			}
		}
		if err := r.Err(); err != nil {
			return err
		}
	}
	for i, o := range s.operators {
		if err := o.Restore(stages[i]); err != nil {
			return err
		}
	}
	s.passTime() // the Sender's time follows from the stages, and sending it again does no harm
	if s.seen != nil {
		if err := s.seen.Restore(ids, s.expiry()); err != nil {
			return err
		}
	}
	if s.inbox != nil {
		return s.inbox.Restore(inbox)
	}
	return nil
}

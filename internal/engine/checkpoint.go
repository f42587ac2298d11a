package engine

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/wire"
)

// A checkpoint is a series of sections. docs/formats.md gives the layouts.

// ChangedBytes estimates the size of the next checkpoint.
func (s *State) ChangedBytes() int {
	if s.seen == nil {
		return s.sessions.ChangedBytes()
	}
	return s.sessions.ChangedBytes() + s.seen.ChangedBytes()
}

// BeginBase starts a base with the next checkpoint. Once SweepBase reports it
// complete, the checkpoints from that one on are enough to restore from.
func (s *State) BeginBase() {
	if s.sessions.BeginBase(); s.seen != nil {
		s.seen.BeginBase()
	}
}

// SweepBase adds about so many bytes of the base to the next checkpoint, and
// reports whether that completes it.
func (s *State) SweepBase(bytes int) (complete bool) {
	limit := s.ChangedBytes() + bytes
	return s.sessions.SweepBase(bytes) && (s.seen == nil || s.seen.SweepBase(limit-s.ChangedBytes()))
}

// AppendChanges writes a checkpoint of what has changed since the last.
func (s *State) AppendChanges(dst []byte) []byte {
	dst = slices.Grow(dst, s.ChangedBytes())
	dst = wire.AppendSection(dst, wire.SourceTime, func(dst []byte) []byte { return binary.AppendVarint(dst, s.earned) })
	dst = s.sessions.AppendChanges(dst)
	if s.seen != nil {
		dst = wire.AppendSection(dst, wire.SeenIDs, func(dst []byte) []byte {
			return s.seen.AppendChanges(wire.AppendString(dst, s.job.stage().EventIDText()), s.sessions.Expiry())
		})
	}
	if s.inbox != nil {
		dst = wire.AppendSection(dst, wire.ShuffleInbox, s.inbox.Append)
	}
	return dst
}

// Restore fills a new State from a chain of checkpoints, oldest first. They must
// come from a plan with the same fingerprint. Ids of another DEDUP_BY are left out.
func (s *State) Restore(chain [][]byte) error {
	var (
		sessions []wire.Section
		ids      [][]byte
		inbox    []byte
	)
	for _, checkpoint := range chain {
		r := wire.NewReader(checkpoint)
		source := r.Section()
		var size int
		if s.earned, size = binary.Varint(source.Content); size <= 0 || source.Kind != wire.SourceTime {
			return wire.ErrMalformed
		}
		for sessions = append(sessions, r.Section()); r.Len() > 0; {
			switch section := r.Section(); section.Kind {
			case wire.SeenIDs:
				if content := wire.NewReader(section.Content); string(content.Bytes()) == s.job.stage().EventIDText() {
					ids = append(ids, content.Take(content.Len()))
				}
			case wire.ShuffleInbox:
				inbox = section.Content
			default:
				return fmt.Errorf("it has a section of kind %d, which this release does not know", section.Kind)
			}
		}
		if err := r.Err(); err != nil {
			return err
		}
	}
	err := s.sessions.Restore(sessions)
	if err == nil && s.seen != nil {
		err = s.seen.Restore(ids, s.sessions.Expiry())
	}
	if err == nil && s.inbox != nil {
		err = s.inbox.Restore(inbox)
	}
	return err
}

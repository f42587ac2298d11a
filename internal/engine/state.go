package engine

import (
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/wire"
)

// State is all that the engine remembers of one partition.
type State struct {
	sessions *session.Operator
	// earned is the watermark as it would be if the clock had never moved it.
	// It is at most the operator's.
	earned    int64
	textBytes int // taken by accumulators since the last checkpoint, at most
}

// NewState returns the State of a partition of which nothing has been read.
func NewState(job *Job) *State {
	stage := job.Plan.Stages[0]
	return &State{sessions: session.New(stage.Window.Gap, len(stage.Keys), stage.Aggregates), earned: session.NoWatermark}
}

// Watermark returns W in microseconds, and false before the first event.
func (s *State) Watermark() (int64, bool) {
	return s.sessions.Watermark(), s.sessions.Watermark() != session.NoWatermark
}

// Open returns the number of open windows.
func (s *State) Open() int { return s.sessions.Open() }

// Backlog reports whether Process has work to do even with no records. A jump
// of the watermark is acted on in steps, so that no call yields too much.
func (s *State) Backlog() bool { return s.sessions.Backlog() }

// Idle moves W on by time that the partition has spent idle, but no further
// than the last open window's end. It reports whether W moved.
func (s *State) Idle(elapsed time.Duration) bool {
	before := s.sessions.Watermark()
	s.sessions.Raise(min(before+elapsed.Microseconds(), s.sessions.Horizon()))
	return s.sessions.Watermark() > before
}

// Flush raises W just far enough to expire every window, and reports whether it moved.
func (s *State) Flush() bool {
	before := s.sessions.Watermark()
	s.sessions.Raise(s.sessions.Horizon())
	s.earned = s.sessions.Watermark()
	return s.earned > before
}

// ChangedBytes estimates the size of the next checkpoint.
func (s *State) ChangedBytes() int { return s.sessions.ChangedBytes() + s.textBytes }

// BeginBase starts a base with the next checkpoint. Once SweepBase reports it
// complete, the checkpoints from that one on are enough to restore from.
func (s *State) BeginBase() { s.sessions.BeginBase() }

// SweepBase adds about so many bytes of the base to the next checkpoint, and
// reports whether that completes it.
func (s *State) SweepBase(bytes int) (complete bool) { return s.sessions.SweepBase(bytes) }

// A checkpoint is a series of sections, one for the source and one for each
// stage. Each starts with a kind, which also versions its layout.
const (
	sourceSection  = 1
	sessionSection = 2
)

// AppendChanges writes a checkpoint of what has changed since the last.
func (s *State) AppendChanges(dst []byte) []byte {
	dst, s.textBytes = slices.Grow(dst, s.sessions.ChangedBytes()), 0
	dst = appendSection(dst, sourceSection, func(dst []byte) []byte { return binary.AppendVarint(dst, s.earned) })
	return appendSection(dst, sessionSection, s.sessions.AppendChanges)
}

func appendSection(dst []byte, kind byte, content func([]byte) []byte) []byte {
	dst = binary.LittleEndian.AppendUint64(append(dst, kind), 0)
	start := len(dst)
	dst = content(dst)
	binary.LittleEndian.PutUint64(dst[start-8:], uint64(len(dst)-start))
	return dst
}

func readSection(r *wire.Reader, kind byte) ([]byte, error) {
	head := r.Take(9)
	switch {
	case head == nil || binary.LittleEndian.Uint64(head[1:]) > uint64(r.Len()):
		return nil, wire.ErrMalformed
	case head[0] != kind:
		return nil, fmt.Errorf("a section of kind %d stands where this version reads kind %d", head[0], kind)
	}
	return r.Take(int(binary.LittleEndian.Uint64(head[1:]))), nil
}

// RestoreState rebuilds a State from a chain of checkpoints, oldest first. They
// must come from a plan with the same fingerprint.
func RestoreState(job *Job, chain [][]byte) (*State, error) {
	s := NewState(job)
	changes := make([][]byte, len(chain))
	for i, checkpoint := range chain {
		r := wire.NewReader(checkpoint)
		source, err := readSection(r, sourceSection)
		if err != nil {
			return nil, err
		}
		if changes[i], err = readSection(r, sessionSection); err != nil {
			return nil, err
		}
		var size int
		if s.earned, size = binary.Varint(source); size <= 0 || r.Len() > 0 {
			return nil, wire.ErrMalformed
		}
	}
	return s, s.sessions.Restore(changes)
}

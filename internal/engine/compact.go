package engine

import (
	"fmt"

	"github.com/sessionizer/sessionizer/internal/operator"
)

// pieceBytes is about the size of the sections in which state moves from one operator to another.
const pieceBytes = 1 << 20

// SpareBytes estimates the part of Bytes that Compact would give back. Its cost does not grow with the keys.
func (s *State) SpareBytes() int {
	bytes := 0
	for _, op := range s.operators {
		bytes += op.SpareBytes()
	}
	return bytes
}

// HasHalved reports whether the state has at most half of the windows, rows and keys of its peak since the last
// compaction. A restore passes through the peaks of its chain.
func (s *State) HasHalved() bool { return s.count() <= s.peakCount/2 }

func (s *State) notePeak() { s.peakCount = max(s.peakCount, s.count()) }

func (s *State) count() int {
	size := s.Size()
	return size.Held() + size.Keys
}

// Compact moves each stage's keys to a new operator, and so gives back the memory that a peak has left. It changes
// no result, and the chain goes on as it was, though a base in progress starts over. While it runs, it takes the
// memory of what is held once more, and its time grows with what is held.
//
// It does nothing, and reports false, unless the last checkpoint or the restore has all the state.
func (s *State) Compact() bool {
	if !s.isSaved || s.ChangedBytes() > 0 {
		return false
	}

	old := s.operators
	s.makeOperators()
	s.resumeFlush()
	for i, op := range s.operators {
		for section := range operator.Export(old[i], pieceBytes) {
			mustRead(op.ReadSection(operator.Stored{Section: section}))
		}
		old[i] = nil
	}
	mustRead(s.finishOperators())

	s.peakCount = s.count()
	s.sweptOperators = 0
	for _, op := range s.operators {
		op.BeginBase()
	}
	if s.sendingEarlyPanes {
		s.lastOperator().BeginEarly()
	}
	return true
}

// mustRead takes the error from reading what an operator has just written.
func mustRead(err error) {
	if err != nil {
		panic(fmt.Sprintf("engine: an operator's own checkpoint cannot be read: %v", err))
	}
}

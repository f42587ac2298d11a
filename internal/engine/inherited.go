package engine

import (
	"encoding/binary"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// inheritedTimes has, by source, how far the first stage had got in each input partition when the group was given
// a shuffle. A receiver starts at the earliest of those times, so that no partition's events become late. The
// windows that had closed in the other partitions must stay closed, so until the receiver has caught up, it judges
// each row by its own partition's time. The times are as the operator's Clock shows them.
type inheritedTimes []operator.Time

var noInheritedTime = operator.Time{Watermark: operator.NoWatermark, Expiry: operator.NoWatermark}

// raise makes a source's time no earlier than the given time.
func (t *inheritedTimes) raise(source int, to operator.Time) {
	for len(*t) <= source {
		*t = append(*t, noInheritedTime)
	}
	own := &(*t)[source]
	own.Watermark = max(own.Watermark, to.Watermark)
	own.Expiry = max(own.Expiry, to.Expiry)
}

// at returns the time by which to judge the row with the given position in a shuffle.
func (t inheritedTimes) at(position int64) operator.Time {
	if source := exchange.SourceOf(position); source < len(t) {
		return t[source]
	}
	return noInheritedTime
}

// firstClockTime returns the first stage's time as its operator's Clock shows it.
func (s *State) firstClockTime() operator.Time {
	t := s.firstStageTime()
	if s.From == s.job.judgingStage() && s.job.WaitsOutLateness() {
		t.Watermark = t.Expiry
	}
	return t
}

// dropPassedInheritance forgets the inherited times once the first stage has reached them all.
func (s *State) dropPassedInheritance() {
	if s.inherited == nil {
		return
	}
	reached := s.firstClockTime().Watermark
	if !slices.ContainsFunc(s.inherited, func(t operator.Time) bool { return t.Watermark > reached }) {
		s.inherited = nil
	}
}

// appendSection appends the times to a checkpoint, if there are any.
func (t inheritedTimes) appendSection(dst []byte) []byte {
	if t == nil {
		return dst
	}
	return wire.AppendSection(dst, wire.InheritedTimes, func(dst []byte) []byte {
		for _, each := range t {
			dst = binary.AppendVarint(dst, each.Watermark)
			dst = binary.AppendVarint(dst, each.Expiry)
		}
		return dst
	})
}

// restore reads the content of a section that appendSection wrote.
func (t *inheritedTimes) restore(content []byte) error {
	r := wire.NewReader(content)
	for r.Len() > 0 {
		var each operator.Time
		each.Watermark = r.Varint()
		each.Expiry = r.Varint()
		if !each.IsValid() {
			r.Fail()
		}
		*t = append(*t, each)
	}
	return r.Err()
}

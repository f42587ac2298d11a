package task

import (
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
)

func TestSourcesPauseForAReceiverThatLagsUnlessItIsAbsent(t *testing.T) {
	s := observer(shuffled)
	s.config.Job = &engine.Job{}
	for _, c := range []struct {
		second      int64
		offset, end int64
		knownAbsent bool
		want        bool
	}{
		{second: 0, offset: 1000, end: 1000},
		{second: 100, offset: 1000, end: 1100}, // the time at its end does not count
		{second: 101, offset: 1000, end: 2000, want: true},
		{second: 159, offset: 1000, end: 2000, want: true},
		{second: 160, offset: 1000, end: 2000},
		{second: 161, offset: 1000, end: 70_000},
		{second: 162, offset: 1000, end: 80_000, want: true},
		{second: 163, offset: 70_000, end: 80_000, want: true}, // it is back, and must catch up
		{second: 164, offset: 70_000, end: 80_000, knownAbsent: true},
	} {
		if c.knownAbsent {
			s.SetAbsent([]record.Partition{shuffled})
		}
		s.Observe(Observation{
			Commits: Commits{shuffled: commitAt(c.offset, Status{})},
			Asked:   time.Unix(c.second, 0),
			Ends:    offsets{shuffled: c.end},
		})
		if s.group.congested != c.want {
			t.Errorf("at %+v, congested is %v", c, s.group.congested)
		}
	}
}

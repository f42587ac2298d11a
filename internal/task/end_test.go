package task

import (
	"maps"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

func stopping(flush bool, shuffles ...record.Partition) *Set {
	s := observer(shuffles...)
	s.StopAt(offsets{input: inputEnd}, flush)
	return s
}

func TestWhenAPartitionHasReachedTheEnd(t *testing.T) {
	for _, c := range []struct {
		offset               int64
		open                 int
		backlog, flush, want bool
	}{
		{offset: 9},
		{offset: inputEnd, open: 1, want: true},
		{offset: inputEnd, open: 1, backlog: true},
		{offset: inputEnd, open: 1, flush: true},
		{offset: inputEnd, flush: true, want: true},
		{offset: 11, open: 1, flush: true, want: true},
	} {
		s := stopping(c.flush)
		s.observeGroup(Commits{input: commitAt(c.offset, Status{Open: c.open, Backlog: c.backlog})}, offsets{})
		if s.Finished() != c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
}

func TestAnOffsetThatSomethingElseSetIsNotTheEnd(t *testing.T) {
	s := stopping(false)
	s.observeGroup(Commits{input: {Offset: inputEnd}}, offsets{})
	if s.Finished() {
		t.Error("the group has finished")
	}
}

func TestAFlushWaitsUntilTheShuffleIsRead(t *testing.T) {
	s := stopping(true, shuffled)
	for i, step := range []struct {
		source, receiver   int64
		ends               offsets
		open               int
		flushDue, finished bool
	}{
		{source: 9, receiver: 3, ends: offsets{shuffled: 3}},
		{source: inputEnd, receiver: 3, ends: offsets{}}, // the shuffle's leader is away
		{source: inputEnd, receiver: 3, ends: offsets{shuffled: 5}},
		{source: inputEnd, receiver: 5, ends: offsets{shuffled: 7}, open: 1, flushDue: true},
		{source: inputEnd, receiver: 6, ends: offsets{shuffled: 9}, finished: true},
	} {
		s.observeGroup(Commits{
			input:    commitAt(step.source, Status{}),
			shuffled: commitAt(step.receiver, Status{Open: step.open}),
		}, step.ends)
		if due := len(s.end.awaitFlush) > 0; due != step.flushDue || s.Finished() != step.finished {
			t.Errorf("step %d gave %+v", i, s.end)
		}
	}
}

func TestAFlushWaitsForTheRowsThatItSendsThroughALaterShuffle(t *testing.T) {
	s := stopping(true, shuffled, later)
	for i, step := range []struct {
		middleOpen, lastOpen int   // the windows of the two tiers of receivers
		read, end            int64 // of the later shuffle
		awaitFlush           offsets
		finished             bool
	}{
		{middleOpen: 1, read: 3, end: 3, lastOpen: 1, awaitFlush: offsets{shuffled: 5}},
		{read: 3, end: 6, lastOpen: 1}, // rows are on their way
		{read: 6, end: 6, lastOpen: 1, awaitFlush: offsets{later: 6}},
		{read: 7, end: 9, finished: true},
	} {
		s.observeGroup(Commits{
			input:    commitAt(inputEnd, Status{}),
			shuffled: commitAt(5, Status{Open: step.middleOpen}),
			later:    commitAt(step.read, Status{Open: step.lastOpen}),
		}, offsets{shuffled: 5, later: step.end})
		if !maps.Equal(s.end.awaitFlush, step.awaitFlush) || s.Finished() != step.finished {
			t.Errorf("step %d gave %+v", i, s.end)
		}
	}
}

func TestASourceThatIsFlushingFollowsOthersOnlyOnceTheStatePilesUp(t *testing.T) {
	const before = 3 * maxPile // what the group held anyway
	for _, c := range []struct {
		held Status
		want bool
	}{
		{held: Status{Open: before + maxPile}},
		{held: Status{Open: before + maxPile + 1}, want: true},
		{held: Status{Open: before, SeenIDs: maxPile + 1}, want: true},
	} {
		s := stopping(true, shuffled)
		source := &Task{role: Source, queue: queue{position: inputEnd, limit: inputEnd}}
		for _, held := range []Status{{Open: 2 * before}, {Open: before}, c.held} {
			s.observeGroup(Commits{input: commitAt(inputEnd, Status{}), shuffled: commitAt(1, held)}, offsets{})
		}
		if keeps := s.keepsTimeForNextEvents(source, sourceTimes{}); keeps == c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
}

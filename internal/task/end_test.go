package task

import (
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
		if s.end.flushDue != step.flushDue || s.Finished() != step.finished {
			t.Errorf("step %d gave %+v", i, s.end)
		}
	}
}

func TestAFlushWaitsForTheRowsThatItSendsThroughALaterShuffle(t *testing.T) {
	s := stopping(true, shuffled, later)
	for i, step := range []struct {
		middleOpen, lastOpen int   // the windows of the two tiers of receivers
		read, end            int64 // of the later shuffle
		flushDue, finished   bool
	}{
		{middleOpen: 1, read: 2, end: 3},
		{middleOpen: 1, read: 3, end: 3, flushDue: true},
		{read: 3, end: 6}, // nothing is open, but rows are on their way
		{read: 6, end: 6, lastOpen: 1, flushDue: true},
		{read: 7, end: 9, finished: true},
	} {
		s.observeGroup(Commits{
			input:    commitAt(inputEnd, Status{}),
			shuffled: commitAt(5, Status{Open: step.middleOpen}),
			later:    commitAt(step.read, Status{Open: step.lastOpen}),
		}, offsets{shuffled: 5, later: step.end})
		if s.end.flushDue != step.flushDue || s.Finished() != step.finished {
			t.Errorf("step %d gave %+v", i, s.end)
		}
	}
}

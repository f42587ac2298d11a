package service

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

const end = 10

var input, shuffled, later = record.Partition{Topic: "in"}, record.Partition{Topic: "shuffle"}, record.Partition{Topic: "later"}

func watching(options Options, shuffles ...record.Partition) *watcher {
	s := &setup{Options: options, ends: broker.Offsets{input: end}}
	s.layout.add(record.Topic{Name: input.Topic, Partitions: 1})
	s.layout.inputs = s.layout.tasks
	for stage, p := range shuffles {
		s.layout.addShuffle(record.Topic{Name: p.Topic, Partitions: 1}, stage)
	}
	return newWatcher(s)
}

func commitAt(offset int64, status task.Status) broker.Commit {
	return broker.Commit{Offset: offset, Metadata: statestore.Pointer{First: 1, Last: 1, Link: statestore.Link{Chunks: 1}, Status: status}.String()}
}

func TestWhenAPartitionHasReachedTheEnd(t *testing.T) {
	for _, c := range []struct {
		offset               int64
		open                 int
		backlog, flush, want bool
	}{
		{offset: 9},
		{offset: end, open: 1, want: true},
		{offset: end, open: 1, backlog: true},
		{offset: end, open: 1, flush: true},
		{offset: end, flush: true, want: true},
		{offset: 11, open: 1, flush: true, want: true},
	} {
		commits := broker.Commits{input: commitAt(c.offset, task.Status{Open: c.open, Backlog: c.backlog})}
		if watching(Options{UntilEnd: true, Flush: c.flush}).view(standingsOf(commits), broker.Offsets{}).finished != c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
	if watching(Options{UntilEnd: true}).view(standings{input: {offset: end}}, broker.Offsets{}).finished {
		t.Error("an offset that something else set counts")
	}
}

func TestAFlushWaitsUntilTheShuffleIsRead(t *testing.T) {
	w := watching(Options{UntilEnd: true, Flush: true}, shuffled)
	for i, step := range []struct {
		source, receiver   int64
		ends               broker.Offsets
		open               int
		flushDue, finished bool
	}{
		{source: 9, receiver: 3, ends: broker.Offsets{shuffled: 3}},
		{source: end, receiver: 3, ends: broker.Offsets{}}, // the shuffle's leader is away
		{source: end, receiver: 3, ends: broker.Offsets{shuffled: 5}},
		{source: end, receiver: 5, ends: broker.Offsets{shuffled: 7}, open: 1, flushDue: true},
		{source: end, receiver: 6, ends: broker.Offsets{shuffled: 9}, finished: true},
	} {
		commits := broker.Commits{input: commitAt(step.source, task.Status{}), shuffled: commitAt(step.receiver, task.Status{Open: step.open})}
		if v := w.view(standingsOf(commits), step.ends); v.flushDue != step.flushDue || v.finished != step.finished {
			t.Errorf("step %d gave %+v", i, v)
		}
	}
}

func TestAFlushWaitsForTheRowsThatItSendsThroughALaterShuffle(t *testing.T) {
	w := watching(Options{UntilEnd: true, Flush: true}, shuffled, later)
	for i, step := range []struct {
		open, read, end, lastOpen int64 // of the middle tier; the last one's offset, its end, and its windows
		flushDue, finished        bool
	}{
		{open: 1, read: 2, end: 3},
		{open: 1, read: 3, end: 3, flushDue: true},
		{read: 3, end: 6}, // nothing is open, but rows are on their way
		{read: 6, end: 6, lastOpen: 1, flushDue: true},
		{read: 7, end: 9, finished: true},
	} {
		commits := broker.Commits{
			input: commitAt(end, task.Status{}), shuffled: commitAt(5, task.Status{Open: int(step.open)}),
			later: commitAt(step.read, task.Status{Open: int(step.lastOpen)}),
		}
		if v := w.view(standingsOf(commits), broker.Offsets{shuffled: 5, later: step.end}); v.flushDue != step.flushDue || v.finished != step.finished {
			t.Errorf("step %d gave %+v", i, v)
		}
	}
}

func TestASourceIsIdleOnlyWhileItsPartitionHasNothingNew(t *testing.T) {
	at := exchange.Time{Watermark: 7, EventWatermark: 5}
	commits := broker.Commits{input: commitAt(end, task.Status{Time: at, Idle: true})}
	for _, c := range []struct {
		ends broker.Offsets
		idle bool
	}{{broker.Offsets{input: end}, true}, {broker.Offsets{input: end + 1}, false}, {broker.Offsets{}, false}} {
		if got := watching(Options{}, shuffled).view(standingsOf(commits), c.ends).sources[0]; got != (exchange.Peer{Time: at, Idle: c.idle, Unread: !c.idle, AtEnd: c.idle}) {
			t.Errorf("with ends %v: %+v", c.ends, got)
		}
	}
}

func TestSourcesWaitForAShuffleThatIsNotBeingRead(t *testing.T) {
	w := watching(Options{}, shuffled)
	commits := broker.Commits{shuffled: commitAt(1000, task.Status{})}
	if w.view(standingsOf(commits), broker.Offsets{shuffled: 1100}).congested || !w.view(standingsOf(commits), broker.Offsets{shuffled: 2000}).congested {
		t.Error("the limit is not between 100 and 1,000 offsets")
	}
}

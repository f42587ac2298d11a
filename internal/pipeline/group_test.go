package pipeline

import (
	"testing"

	"github.com/sessionizer/sessionizer/internal/broker"
	"github.com/sessionizer/sessionizer/internal/exchange"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

const end = 10

var input, shuffle = format.Partition{Topic: "in"}, format.Partition{Topic: "shuffle"}

func newWatcher(options Options, topics ...format.Partition) *watcher {
	s := &setup{Options: options, ends: broker.Offsets{input: end}}
	for _, p := range topics {
		s.layout.add(broker.Topic{Name: p.Topic, Partitions: 1})
	}
	s.layout.inputs = s.layout.tasks[:1]
	return &watcher{setup: s}
}

func commitAt(offset int64, status statestore.Status) broker.Commit {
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
		commits := broker.Commits{input: commitAt(c.offset, statestore.Status{Open: c.open, Backlog: c.backlog})}
		if newWatcher(Options{UntilEnd: true, Flush: c.flush}, input).view(commits, broker.Offsets{}).finished != c.want {
			t.Errorf("wrong for %+v", c)
		}
	}
	if newWatcher(Options{UntilEnd: true}, input).view(broker.Commits{input: {Offset: end}}, broker.Offsets{}).finished {
		t.Error("an offset that something else set counts")
	}
}

func TestAFlushWaitsUntilTheShuffleIsRead(t *testing.T) {
	w := newWatcher(Options{UntilEnd: true, Flush: true}, input, shuffle)
	for i, step := range []struct {
		source, receiver   int64
		ends               broker.Offsets
		open               int
		flushDue, finished bool
	}{
		{source: 9, receiver: 3, ends: broker.Offsets{shuffle: 3}},
		{source: end, receiver: 3, ends: broker.Offsets{}}, // the shuffle's leader is away
		{source: end, receiver: 3, ends: broker.Offsets{shuffle: 5}},
		{source: end, receiver: 5, ends: broker.Offsets{shuffle: 7}, open: 1, flushDue: true},
		{source: end, receiver: 6, ends: broker.Offsets{shuffle: 9}, finished: true},
	} {
		commits := broker.Commits{input: commitAt(step.source, statestore.Status{}), shuffle: commitAt(step.receiver, statestore.Status{Open: step.open})}
		if v := w.view(commits, step.ends); v.flushDue != step.flushDue || v.finished != step.finished {
			t.Errorf("step %d gave %+v", i, v)
		}
	}
}

func TestASourceIsIdleOnlyWhileItsPartitionHasNothingNew(t *testing.T) {
	at := exchange.Time{Watermark: 7, Earned: 5}
	commits := broker.Commits{input: commitAt(end, statestore.Status{Time: at, Idle: true})}
	for _, c := range []struct {
		ends broker.Offsets
		idle bool
	}{{broker.Offsets{input: end}, true}, {broker.Offsets{input: end + 1}, false}, {broker.Offsets{}, false}} {
		if got := newWatcher(Options{}, input, shuffle).view(commits, c.ends).sources[0]; got != (exchange.Peer{Time: at, Idle: c.idle, Unread: !c.idle, AtEnd: c.idle}) {
			t.Errorf("with ends %v: %+v", c.ends, got)
		}
	}
}

func TestSourcesWaitForAShuffleThatIsNotBeingRead(t *testing.T) {
	w, commits := newWatcher(Options{}, input, shuffle), broker.Commits{shuffle: commitAt(1000, statestore.Status{})}
	if w.view(commits, broker.Offsets{shuffle: 1100}).congested || !w.view(commits, broker.Offsets{shuffle: 2000}).congested {
		t.Error("the limit is not between 100 and 1,000 offsets")
	}
}

package pipeline

import (
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/broker"
	"github.com/sessionizer/sessionizer/internal/exchange"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/session"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// groupView is what the group's offsets say of all its tasks.
type groupView struct {
	sources   []exchange.Peer
	horizon   session.Horizon // the furthest of the receivers'
	congested bool            // a receiver has too much left to read

	// With UntilEnd:
	sourcesDone bool
	flushDue    bool // the receivers have had every row, and hold windows
	finished    bool
}

func newGroupView(sources int) *groupView {
	return &groupView{
		sources: slices.Repeat([]exchange.Peer{{Time: exchange.NoTime, Unread: true}}, sources),
		horizon: session.Horizon{Close: session.NoWatermark, Expire: session.NoWatermark},
	}
}

// standing is one task's commit.
type standing struct {
	known  bool // this product made it
	offset int64
	statestore.Status
}

func standingOf(commit broker.Commit) standing {
	pointer, err := statestore.ParsePointer(commit.Metadata)
	return standing{err == nil, commit.Offset, pointer.Status}
}

// reached reports whether all that comes of the records before an offset is committed.
func (at standing) reached(end int64) bool { return at.known && at.offset >= end && !at.Backlog }

// maxUnread is how many offsets of a shuffle partition may be uncommitted before
// the sources wait. Each replica with a source adds two or more at each barrier.
func (l *layout) maxUnread() int64 { return 256 + 32*int64(len(l.inputs)) }

// view takes ends that were read after the commits, and keeps them as lastRows when it is time.
func (w *watcher) view(commits broker.Commits, ends broker.Offsets) *groupView {
	v := newGroupView(len(w.layout.inputs))
	v.sourcesDone = w.UntilEnd
	// A partition that another replica has read beyond our end is not ours to flush.
	allOurs, unflushed := true, false
	for i, p := range w.layout.inputs {
		at, end := standingOf(commits[p]), endOf(ends, p)
		if w.UntilEnd {
			end = w.ends[p]
		}
		if at.known {
			v.sources[i] = exchange.Peer{Time: at.Time, Idle: at.Idle && at.offset >= end, Unread: at.offset < end, AtEnd: at.offset >= endOf(ends, p)}
		}
		v.sourcesDone, allOurs = v.sourcesDone && at.reached(end), allOurs && at.offset == end
		unflushed = unflushed || at.offset == end && at.Open > 0
	}
	if w.lastRows == nil && v.sourcesDone && !slices.ContainsFunc(w.layout.receivers(), func(p format.Partition) bool { return endOf(ends, p) == math.MaxInt64 }) {
		w.lastRows = ends
	}
	drained := v.sourcesDone
	for _, p := range w.layout.receivers() {
		at := standingOf(commits[p])
		if at.known {
			v.horizon = session.Horizon{Close: max(v.horizon.Close, at.Horizon.Close), Expire: max(v.horizon.Expire, at.Horizon.Expire)}
		}
		v.congested = v.congested || ends[p]-at.offset > w.layout.maxUnread()
		drained, unflushed = drained && at.reached(endOf(w.lastRows, p)), unflushed || allOurs && at.Open > 0
	}
	v.flushDue = drained && w.Flush && unflushed
	v.finished = drained && !v.flushDue
	return v
}

// endOf takes a partition whose leader did not answer to have no end.
func endOf(ends broker.Offsets, p format.Partition) int64 {
	if end, answered := ends[p]; answered {
		return end
	}
	return math.MaxInt64
}

package service

import (
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

// groupView is what the group's offsets say of all its tasks.
type groupView struct {
	sources   []exchange.Peer
	horizon   operator.Horizon // the furthest of the tasks'
	congested bool             // a receiver has too much left to read

	// With UntilEnd:
	sourcesDone bool
	flushDue    bool // every stage has had every row so far, and some hold windows
	finished    bool
}

func newGroupView(sources int) *groupView {
	return &groupView{
		sources: slices.Repeat([]exchange.Peer{{Time: exchange.NoTime, Unread: true}}, sources),
		horizon: operator.Horizon{Close: operator.NoWatermark, Expire: operator.NoWatermark},
	}
}

// standing is one task's commit.
type standing struct {
	known  bool // this product made it
	offset int64
	task.Status
}

func standingOf(commit broker.Commit) standing {
	pointer, err := statestore.ParsePointer(commit.Metadata)
	return standing{known: err == nil, offset: commit.Offset, Status: pointer.Status}
}

// standings has those of the tasks that have an offset.
type standings map[record.Partition]standing

func standingsOf(commits broker.Commits) standings {
	all := make(standings, len(commits))
	for p, commit := range commits {
		all[p] = standingOf(commit)
	}
	return all
}

// reached reports whether all that comes of the records before an offset is committed.
func (at standing) reached(end int64) bool { return at.known && at.offset >= end && !at.Backlog }

// maxUnread is how many offsets of a shuffle partition may be uncommitted before
// the sources wait. Each replica that writes there adds two or more at each barrier.
func (l *layout) maxUnread() int64 {
	writers := 0
	for tier := range l.shuffles {
		writers = max(writers, len(l.tier(tier)))
	}
	return 256 + 32*int64(writers)
}

// view takes ends that were read after the commits.
func (w *watcher) view(commits standings, ends broker.Offsets) *groupView {
	v := newGroupView(len(w.layout.inputs))
	for i, p := range w.layout.tasks {
		at := commits[p]
		isInput := i < len(w.layout.inputs)
		if at.known && (!isInput || w.layout.inputsHoldState()) {
			v.horizon = v.horizon.Further(at.Horizon)
		}
		if !isInput {
			v.congested = v.congested || ends[p]-at.offset > w.layout.maxUnread()
			continue
		}
		end := endOf(ends, p)
		if w.UntilEnd {
			end = w.ends[p]
		}
		if at.known {
			v.sources[i] = exchange.Peer{Time: at.Time, Idle: at.Idle && at.offset >= end, Unread: at.offset < end, AtEnd: at.offset >= endOf(ends, p)}
		}
	}
	if w.UntilEnd {
		w.viewEnd(v, commits, ends)
	}
	return v
}

// lastRows has a shuffle's ends from just after the tier before it had committed all
// that it had to read. Watermarks may follow. So may rows, unless final is set: that
// tier and those before it had nothing left to flush.
type lastRows struct {
	ends  broker.Offsets
	final bool
}

// viewEnd follows the end of the input through the tiers.
func (w *watcher) viewEnd(v *groupView, commits standings, ends broker.Offsets) {
	// A partition that another replica has read beyond our end is not ours to flush.
	drained := true
	allOurs := true
	unflushed := false
	final := true
	for _, p := range w.layout.inputs {
		at := commits[p]
		ours := commits[p].offset == w.ends[p]
		drained = drained && at.reached(w.ends[p])
		allOurs = allOurs && ours
		unflushed = unflushed || w.Flush && ours && at.Open > 0
	}
	v.sourcesDone = drained
	for i, x := range w.layout.shuffles {
		last := &w.lastRows[i]
		answered := !slices.ContainsFunc(x.receivers, func(p record.Partition) bool { return endOf(ends, p) == math.MaxInt64 })
		final = final && !unflushed
		if drained && answered && (last.ends == nil || final && !last.final) {
			*last = lastRows{ends, final}
		}
		final = final && last.final
		for _, p := range x.receivers {
			at := commits[p]
			drained = drained && at.reached(endOf(last.ends, p))
			unflushed = unflushed || w.Flush && allOurs && at.Open > 0
		}
	}
	v.flushDue = drained && unflushed
	v.finished = drained && final && !unflushed
}

// endOf takes a partition whose leader did not answer to have no end.
func endOf(ends broker.Offsets, p record.Partition) int64 {
	if end, answered := ends[p]; answered {
		return end
	}
	return math.MaxInt64
}

package service

import (
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

const (
	watchInterval = 200 * time.Millisecond
	// choresInterval is the time between checks of the layout, and trims of the shuffle.
	choresInterval = 5 * time.Second
	glanceInterval = time.Second
	// hungAfter is when brokers that neither answer nor fail count as unreachable. It allows for a slow trim.
	hungAfter = trimTimeout + 3*time.Second
)

// observation is what the brokers said in one round of questions.
type observation struct {
	asked    time.Time      // for the ends
	ends     broker.Offsets // of the partitions whose leaders answered
	complete bool           // all did
	group    *groupView     // nil if it is not needed, or the coordinator did not answer
	failure  error          // fatal
}

// watcher asks the brokers about the input and the group, beside the main loop.
type watcher struct {
	*setup
	lastRows []lastRows // for each shuffle
	trimmed  broker.Offsets

	lastCommits atomic.Pointer[standings] // nil unless they are fresh
	curious     atomic.Bool               // this replica does not run every task
	asking      atomic.Pointer[time.Time] // when the round that is under way began, or nil
}

func newWatcher(s *setup) *watcher {
	return &watcher{setup: s, lastRows: make([]lastRows, len(s.layout.shuffles)), trimmed: broker.Offsets{}}
}

func (w *watcher) run(ctx context.Context, observations chan<- observation) {
	choresDone := time.Now()
	for retry.Sleep(ctx, watchInterval) {
		w.asking.Store(new(time.Now()))
		var failure error
		if time.Since(choresDone) >= choresInterval {
			w.trimShuffle(ctx)
			choresDone = time.Now()
			failure = w.checkLayout(ctx)
		}
		o := w.observe(ctx)
		o.failure = failure
		w.asking.Store(nil)
		select {
		case observations <- o:
		case <-ctx.Done():
		}
	}
}

// hung reports whether the brokers have kept a round of questions waiting.
func (w *watcher) hung() bool {
	since := w.asking.Load()
	return since != nil && time.Since(*since) > hungAfter
}

// observe asks for the commits first. So an idle source is confirmed to be at its
// end after its peers had got to where it follows them, and the shuffle's ends are
// past all that those commits sent.
func (w *watcher) observe(ctx context.Context) (o observation) {
	var commits standings
	if w.needsCommits() {
		commits = w.commits(ctx)
	}
	var err error
	o.asked = time.Now()
	o.ends, err = w.kafka.EndOffsets(ctx, topicNames(w.layout.topics)...)
	if err != nil && ctx.Err() == nil {
		w.warnings.Warn("cannot reach all of the input; it is not idle meanwhile", "error", err)
	}
	o.complete = err == nil
	if commits != nil {
		o.group = w.view(commits, o.ends)
	}
	return o
}

func (w *watcher) needsCommits() bool { return w.UntilEnd || w.layout.shuffled() }

// glance reads the other replicas' commits where only the status page needs them. It runs
// by itself, so that a slow coordinator does not delay the confirmations of idleness.
func (w *watcher) glance(ctx context.Context) {
	for !w.needsCommits() && retry.Sleep(ctx, glanceInterval) {
		if w.curious.Load() {
			w.commits(ctx)
		} else {
			w.lastCommits.Store(nil)
		}
	}
}

// commits returns nil if the coordinator does not answer.
func (w *watcher) commits(ctx context.Context) standings {
	commits, err := w.kafka.LastCommitted(ctx, w.cfg.Group, w.layout.tasks...)
	if err != nil {
		if ctx.Err() == nil {
			w.warnings.Warn("cannot see how far the group has got; trying again", "error", err)
		}
		w.lastCommits.Store(nil)
		return nil
	}
	all := standingsOf(commits)
	w.lastCommits.Store(&all)
	return all
}

// trimShuffle deletes the records that their receivers have committed. That is
// safe for any replica, however late.
func (w *watcher) trimShuffle(ctx context.Context) {
	if !w.layout.shuffled() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, trimTimeout)
	defer cancel()
	commits := w.commits(ctx)
	read := broker.Offsets{}
	for _, p := range w.layout.receivers() {
		if at := commits[p]; at.known && at.offset > w.trimmed[p] {
			read[p] = at.offset
		}
	}
	if len(read) == 0 {
		return
	}
	if err := w.kafka.DeleteBefore(ctx, read); err == nil {
		maps.Copy(w.trimmed, read)
	} else if !errors.Is(ctx.Err(), context.Canceled) {
		w.warnings.Warn("cannot trim the shuffle topic; trying again", "error", err)
	}
}

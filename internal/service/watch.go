package service

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/task"
)

const (
	// maintenanceInterval is the time between checks of the topics, and between trims of the shuffles.
	maintenanceInterval = 5 * time.Second
	// leadersInterval is the longest time between looks at the leaders, and so for added partitions, with a shuffle.
	leadersInterval = time.Second
	// peerPollInterval is the time between reads of the commits where they need not be fresh.
	peerPollInterval = time.Second
	// hungAfter is when brokers that neither answer nor fail count as unreachable. It allows for a slow trim.
	hungAfter = cleanUpTimeout + 3*time.Second
)

// observation is what the brokers said in one round of questions.
type observation struct {
	task.Observation
	complete bool  // every leader answered
	failure  error // a topic has changed under the service
}

// watcher asks the brokers about the input and the group, beside the main loop.
type watcher struct {
	env          *environment
	needsCommits bool // the tasks need the group's commits in each observation
	observations chan observation
	schedule     *watchSchedule
	trimmed      broker.Offsets // where each shuffle partition is known to start

	// The leaders were last found at this time, just after these commits had been read.
	leadersFound   time.Time
	commitsCovered task.Commits

	// The main loop shares these.
	lastCommits    atomic.Pointer[task.Commits] // nil unless they are fresh
	hasRemoteTasks atomic.Bool                  // this replica does not run every task
	askingSince    atomic.Pointer[time.Time]    // nil between rounds of questions
}

func newWatcher(env *environment, needsCommits bool) *watcher {
	return &watcher{
		env:          env,
		needsCommits: needsCommits,
		observations: make(chan observation),
		schedule:     newWatchSchedule(env),
		trimmed:      broker.Offsets{},
	}
}

// run delivers observations until ctx ends.
func (w *watcher) run(ctx context.Context) {
	lastMaintenance := time.Now()
	for w.schedule.await(ctx) {
		w.askingSince.Store(new(time.Now()))
		var failure error
		if time.Since(lastMaintenance) >= maintenanceInterval {
			w.trimShuffles(ctx)
			lastMaintenance = time.Now()
			failure = w.checkTopics(ctx)
		}
		o := w.observe(ctx)
		o.failure = cmp.Or(failure, o.failure)
		w.askingSince.Store(nil)

		select {
		case w.observations <- o:
		case <-ctx.Done():
		}
	}
}

// hung reports whether the brokers have kept a round of questions waiting for too long.
func (w *watcher) hung() bool {
	since := w.askingSince.Load()
	return since != nil && time.Since(*since) > hungAfter
}

// observe asks for the commits, and only then for the ends, as task.Observation requires.
func (w *watcher) observe(ctx context.Context) (o observation) {
	if w.needsCommits {
		o.Commits = w.readCommits(ctx)
	} else if polled := w.lastCommits.Load(); polled != nil {
		o.Commits = *polled
	}
	if w.env.topology.Layout.Shuffled() && o.Commits != nil {
		w.findLeaders(ctx, &o)
	}
	o.Asked = time.Now()
	ends, err := w.env.kafka.EndOffsets(ctx, record.TopicNames(w.env.topology.Topics)...)
	if err != nil && ctx.Err() == nil {
		w.env.warnings.Warn("cannot reach all of the input; it is not idle meanwhile", "error", err)
	}
	o.Ends = ends
	o.complete = err == nil
	return o
}

// findLeaders makes sure that the ends will come from brokers that have the rows of the observation's commits, since
// the receivers take those commits' time at those ends. It also notices partitions that those commits know nothing of.
func (w *watcher) findLeaders(ctx context.Context, o *observation) {
	if time.Since(w.leadersFound) < leadersInterval && maps.Equal(o.Commits, w.commitsCovered) {
		return
	}
	topics := w.env.topology.Topics
	partitions, err := w.env.kafka.FindLeaders(ctx, record.TopicNames(topics)...)
	if err != nil {
		o.Commits = nil // asking for the ends warns of it
		return
	}
	w.leadersFound = time.Now()
	w.commitsCovered = o.Commits

	for _, topic := range topics {
		if partitions[topic.Name] > topic.Partitions {
			topic.Partitions = partitions[topic.Name]
			o.failure = cmp.Or(o.failure, w.env.policy().CheckUnchanged(topic))
		}
	}
}

// pollPeerCommits reads the other replicas' commits where they need not be fresh. It has a
// goroutine of its own, so that a slow coordinator does not delay the confirmations of idleness.
func (w *watcher) pollPeerCommits(ctx context.Context) {
	if w.needsCommits {
		return
	}
	for retry.Sleep(ctx, peerPollInterval) {
		if w.hasRemoteTasks.Load() {
			w.readCommits(ctx)
		} else {
			w.lastCommits.Store(nil)
		}
	}
}

// readCommits returns nil if the coordinator does not answer.
func (w *watcher) readCommits(ctx context.Context) task.Commits {
	offsets, err := w.env.kafka.LastCommitted(ctx, w.env.pipe.Group, w.env.topology.Layout.Partitions()...)
	if err != nil {
		// Some brokers do not know a group until its first member has joined.
		if ctx.Err() == nil && !errors.Is(err, kerr.GroupIDNotFound) {
			w.env.warnings.Warn("cannot see how far the group has got; trying again", "error", err)
		}
		w.lastCommits.Store(nil)
		return nil
	}

	commits := make(task.Commits, len(offsets))
	for partition, offset := range offsets {
		commits[partition] = resume.TaskCommit(offset)
	}
	w.lastCommits.Store(&commits)
	return commits
}

// checkTopics returns the refusal if a topic has changed, and nil also if it cannot tell. A missing
// topic may only mean a broker that has just started, so it counts once it is back with a new id.
func (w *watcher) checkTopics(ctx context.Context) error {
	var topics []record.Topic
	for _, known := range w.env.topology.Topics {
		topic, err := w.env.kafka.Describe(ctx, known.Name)
		if err != nil {
			return nil //nolint:nilerr // asking for the end offsets warns of it
		}
		topics = append(topics, topic)
	}
	return w.env.policy().CheckUnchanged(topics...)
}

// trimShuffles deletes the records that their receivers have committed. That is safe for any
// replica, however late.
func (w *watcher) trimShuffles(ctx context.Context) {
	layout := &w.env.topology.Layout
	if !layout.Shuffled() {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, cleanUpTimeout)
	defer cancel()

	commits := w.readCommits(ctx)
	starts := broker.Offsets{}
	for _, partition := range layout.Receivers() {
		if commit := commits[partition]; commit.HasStatus && commit.Offset > w.trimmed[partition] {
			starts[partition] = commit.Offset
		}
	}
	if len(starts) == 0 {
		return
	}

	if err := w.env.kafka.DeleteBefore(ctx, starts); err != nil {
		if !errors.Is(ctx.Err(), context.Canceled) {
			w.env.warnings.Warn("cannot trim the shuffle topic; trying again", "error", err)
		}
		return
	}
	maps.Copy(w.trimmed, starts)
}

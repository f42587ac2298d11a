package fetch

import (
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// sourceIdleTimeout is how long a source outlasts its last partition.
	sourceIdleTimeout = time.Minute
	// followerLease is how long a partition stays with a follower before the leader is asked again. A follower that
	// has fallen out of step answers without an error.
	followerLease = 5 * time.Minute
)

// source fetches from one broker.
type source struct {
	fetcher *Fetcher
	node    int32
	broker  *kgo.Broker
	wake    signal

	// Only the source's goroutine touches these.
	session        session
	hasKeptWaiting bool // the last fetch was of one doubtful partition, and gave nothing

	partitions []*partition
	isHeldBack bool // something would be fetched if more had been taken
	pace       pace
	interrupt  context.CancelFunc // ends the fetch in flight if that has the IdleWait; otherwise nil
}

func newSource(f *Fetcher, node int32) *source {
	return &source{fetcher: f, node: node, broker: f.client.Broker(int(node)), wake: newSignal()}
}

func (s *source) add(p *partition) {
	s.partitions = append(s.partitions, p)
	s.pace.noteAdded(time.Now())
	s.wake.raise()
	if s.interrupt != nil {
		s.interrupt()
	}
}

// run makes the source's requests, one at a time, until Close or until the source has long had no partition.
func (s *source) run() {
	f := s.fetcher
	defer s.session.close(s.broker)
	for s.awaitWork() {
		select {
		case f.slots <- struct{}{}:
		case <-f.ctx.Done():
			return
		}
		s.request()
		<-f.slots
	}
}

// awaitWork returns true once a request is due, and false if the source is to end.
func (s *source) awaitWork() bool {
	f := s.fetcher
	for hasTimedOut := false; f.ctx.Err() == nil; {
		f.mu.Lock()
		delay := s.delay(time.Now())
		isUnused := hasTimedOut && len(s.partitions) == 0
		if isUnused {
			delete(f.sources, s.node)
		}
		f.mu.Unlock()
		if isUnused || delay <= 0 {
			return !isUnused
		}

		select {
		case <-f.ctx.Done():
		case <-s.wake:
			hasTimedOut = false
		case <-time.After(delay):
			hasTimedOut = delay == sourceIdleTimeout
		}
	}
	return false
}

// maxHeld returns how much a partition may hold and still be fetched. It also counts for no more than that, so that
// one slow task does not keep the others from being fetched.
func (s *source) maxHeld() int { return (int(s.fetcher.options.MaxBytes) + 1) / 2 }

// isDue reports whether a partition belongs in the next fetch.
func (s *source) isDue(p *partition, now time.Time) bool {
	return !p.isOver() && !p.isPaused && p.heldBytes < s.maxHeld() && !now.Before(p.retryAt)
}

// delay returns how long the source should wait before its next request, unless it is woken.
func (s *source) delay(now time.Time) time.Duration {
	f := s.fetcher
	untilRetry := sourceIdleTimeout
	held := 0
	var isAnyDue, isUrgent bool
	s.isHeldBack = false
	for _, p := range s.partitions {
		if p.isOver() || p.isPaused {
			continue
		}
		held += min(p.heldBytes, s.maxHeld())
		switch {
		case s.isDue(p, now):
			isAnyDue = true
			isUrgent = isUrgent || p.isBehind() || p.stable == unknownOffset
		case p.heldBytes >= s.maxHeld():
			s.isHeldBack = true
		default:
			untilRetry = min(untilRetry, p.retryAt.Sub(now))
		}
	}

	switch {
	case held >= int(f.options.MaxBytes) || f.isFull():
		s.isHeldBack = true
		return sourceIdleTimeout
	case !isAnyDue:
		return untilRetry
	case isUrgent:
		return s.pace.restUntil.Sub(now)
	}
	return s.pace.nextFetch(f.options.Linger, f.nextCommit).Sub(now)
}

// request makes the request that is due, if one still is. Partitions that have a new leader come first, then a
// doubtful one, and then all the others together. The others also get a turn after each doubt that kept them waiting.
func (s *source) request() {
	f := s.fetcher
	f.mu.Lock()
	now := time.Now()
	s.endLeases(now)
	unchecked, doubtful, others := s.duePartitions(now)

	next := func() {}
	switch {
	case len(unchecked) > 0:
		asks := s.ask(unchecked, now)
		next = func() { s.checkEpochs(asks) }
	case len(doubtful) > 0 && (!s.hasKeptWaiting || len(others) == 0):
		alone := s.newLoneFetch(doubtful[0], now)
		next = func() { s.fetchAlone(alone) }
	case len(others) > 0:
		s.hasKeptWaiting = false
		together := s.newFetch(others, now)
		ctx := f.ctx
		if together.wait > f.options.MaxWait {
			ctx, s.interrupt = context.WithCancel(ctx)
		}
		next = func() { s.fetchTogether(ctx, together) }
	}
	f.mu.Unlock()
	next()
}

// duePartitions returns the partitions that are due, each in the first list that fits it.
func (s *source) duePartitions(now time.Time) (unchecked, doubtful, others []*partition) {
	if s.delay(now) > 0 {
		return nil, nil, nil
	}
	others = make([]*partition, 0, len(s.partitions))
	for _, p := range s.partitions {
		switch {
		case !s.isDue(p, now):
		case !p.isChecked():
			unchecked = append(unchecked, p)
		case p.isDoubtful:
			doubtful = append(doubtful, p)
		default:
			others = append(others, p)
		}
	}
	return unchecked, doubtful, others
}

func (s *source) endLeases(now time.Time) {
	for i := len(s.partitions) - 1; i >= 0; i-- {
		if p := s.partitions[i]; p.isAtFollower() && now.Sub(p.referredAt) >= followerLease {
			s.fetcher.assign(p, p.route.leader)
		}
	}
}

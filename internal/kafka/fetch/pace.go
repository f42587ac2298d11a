package fetch

import (
	"slices"
	"time"
)

const (
	// shortestWait is the least that a broker is asked to wait for records.
	shortestWait = 5 * time.Millisecond
	// emptyRest follows an answer that had nothing and came early, so that such answers cost little.
	emptyRest = 20 * time.Millisecond
	// Records gather for an eighth of the time that the source has been calm, and for at most maxLingers lingers.
	calmShare  = 8
	maxLingers = 10
	// commitLead is the time to process a small fetch in, before a commit.
	commitLead = 5 * time.Millisecond
)

// pace decides when a source that has caught up fetches again.
type pace struct {
	addedAt    time.Time // of the last partition
	calmSince  time.Time // since when no partition has been added, and every fetch has been small
	activeAt   time.Time // when a partition was last added, or moved on
	restUntil  time.Time
	gatherFrom time.Time     // when the last fetch ended, if it was small and not empty; otherwise zero
	roundTrip  time.Duration // of that fetch
}

func (p *pace) noteAdded(now time.Time) {
	p.addedAt = now
	p.activeAt = now
	p.calmSince = now
}

// noteAnswer takes a fetch that has moved some partition on, or none.
func (p *pace) noteAnswer(f *fetch, hasMoved bool, now time.Time) {
	took := now.Sub(f.began)
	p.gatherFrom = time.Time{}
	if hasMoved {
		p.activeAt = now
	}
	switch {
	case !hasMoved && took < f.wait/2:
		p.restUntil = now.Add(emptyRest)
	case !hasMoved:
	case f.received >= int(f.maxBytes)/4:
		p.calmSince = now
	default:
		p.gatherFrom = now
		p.roundTrip = took
	}
}

// nextFetch returns when the records have gathered for long enough. nextCommit may be zero.
func (p *pace) nextFetch(linger time.Duration, nextCommit time.Time) time.Time {
	if p.gatherFrom.IsZero() {
		return p.restUntil
	}
	if nextCommit.IsZero() {
		return p.gatherFrom.Add(linger)
	}

	gather := min(max(p.gatherFrom.Sub(p.calmSince)/calmShare, linger), maxLingers*linger)
	lastChance := nextCommit.Add(-commitLead - 2*min(p.roundTrip, linger))
	if lastChance.After(p.gatherFrom) && lastChance.Before(p.gatherFrom.Add(gather)) {
		return lastChance
	}
	return p.gatherFrom.Add(gather)
}

// wait returns how long the broker may keep the next fetch waiting. No partition can join a fetch that waits. So the
// wait is short if one has just been added, since more may follow, or has just been left out, since it may be back.
func (s *source) wait(now time.Time) time.Duration {
	idleWait := s.fetcher.options.IdleWait
	isUnsettled := func(p *partition) bool { return !p.isOver() && (!s.isDue(p, now) || p.isBehind()) }
	if idleWait > 0 && now.Sub(s.pace.activeAt) >= idleWait && !slices.ContainsFunc(s.partitions, isUnsettled) {
		return idleWait
	}

	changedAt := s.pace.addedAt
	for _, p := range s.partitions {
		if !p.isOver() && !s.isDue(p, now) && p.askedAt.After(changedAt) {
			changedAt = p.askedAt
		}
	}
	return min(max(now.Sub(changedAt)/2, shortestWait), s.fetcher.options.MaxWait)
}

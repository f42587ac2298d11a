package fetch

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

const (
	noBroker      = -1
	noEpoch       = -1
	unknownOffset = -1
)

const (
	// stalledAfter is for how long a failure that usually passes, such as a change of leader, goes unreported.
	stalledAfter = 10 * time.Second
	// leadersOnlyFor follows the failure of a replica that is not the leader.
	leadersOnlyFor = 10 * time.Second
)

// ErrStalled marks a failure that usually passes by itself, and has lasted.
var ErrStalled = errors.New("nothing has come for a while")

// place is a position in a partition's log.
type place struct {
	offset int64 // the next to fetch
	epoch  int32 // the leader epoch of the batch before it, or noEpoch if that has not been read
}

// partition is one that has been started.
type partition struct {
	name  record.Partition
	next  place // after what is held
	taken place // before what is held
	end   int64 // no offset from this on is asked for
	// stable is the offset up to which the broker last said that it could be read, or unknownOffset.
	stable int64
	// written is an offset before which all are known to exist. Unlike stable, it is never a guess.
	written int64
	// released is the first offset that is withheld.
	released int64

	held                     []Fetched
	heldBytes, heldFootprint int

	route        route
	isPinned     bool      // a broker has answered under the route's topic id, so no other id will do
	checkedEpoch int32     // the epoch of the last leader that is known to have all that was read
	source       *source   // the leader or a replica that it has named; nil if neither is known
	referredAt   time.Time // when the leader named that replica

	isPaused bool
	isHalted bool // a fatal error is held, or has been taken
	// isDoubtful has the partition fetched alone next, since its next batch may be too large, or may not exist.
	isDoubtful bool

	askedAt, servedAt time.Time
	largestBatch      int // in the last answer that had any
	silence           silence

	failures     int // in a row
	failingSince time.Time
	retryAt      time.Time
}

func newPartition(name record.Partition, from, to int64) *partition {
	start := place{offset: from, epoch: noEpoch}
	return &partition{
		name:         name,
		next:         start,
		taken:        start,
		end:          to,
		stable:       unknownOffset,
		released:     math.MaxInt64,
		route:        route{leader: noBroker, epoch: noEpoch},
		checkedEpoch: noEpoch,
	}
}

// isOver reports whether the partition will never be fetched again.
func (p *partition) isOver() bool { return p.isHalted || p.next.offset >= p.end }

// isBehind reports whether the broker is known to have further offsets.
func (p *partition) isBehind() bool { return p.next.offset < p.stable }

func (p *partition) isAtFollower() bool { return p.source != nil && p.source.node != p.route.leader }

func (p *partition) wakeSource() {
	if p.source != nil {
		p.source.wake.raise()
	}
}

func (p *partition) clearHeld() {
	p.held = nil
	p.heldBytes = 0
	p.heldFootprint = 0
}

// fail has a partition tried again, after a pause and with new metadata. It reports an error that Kafka does not
// expect to pass, or that has lasted.
func (f *Fetcher) fail(p *partition, err error, now time.Time) {
	f.refresh.raise()
	wasAtFollower := p.isAtFollower()
	if wasAtFollower {
		f.fallBack(p, now)
	} else {
		p.backOff(now)
	}

	code, isKafkas := errors.AsType[*kerr.Error](err)
	switch {
	case isKafkas && !code.Retriable && !wasAtFollower:
		f.report(p, err)
	case now.Sub(p.failingSince) >= stalledAfter:
		f.report(p, fmt.Errorf("%w: %w", ErrStalled, err))
	}
}

// fallBack sends a partition from a follower to its leader, whose word is final. It does so after a pause, since
// a leader may name the same follower again, even to a fetch that has no rack.
func (f *Fetcher) fallBack(p *partition, now time.Time) {
	p.backOff(now)
	f.leadersOnlyUntil = now.Add(leadersOnlyFor)
	f.assign(p, p.route.leader)
}

// Backoff returns the pause before the next try of a request to Kafka. It doubles with each failure, up to 1.28s.
func Backoff(failures int) time.Duration { return 20 * time.Millisecond << min(failures, 6) }

// backOff counts a failure, and puts off the next try.
func (p *partition) backOff(now time.Time) {
	if p.failures == 0 {
		p.failingSince = now
	}
	p.retryAt = now.Add(Backoff(p.failures))
	p.failures++
}

// report holds an error after which the partition goes on, unless the one before has yet to be taken.
func (f *Fetcher) report(p *partition, err error) {
	if len(p.held) == 0 || p.held[len(p.held)-1].Err == nil {
		f.hold(p, &record.Slice{}, err)
	}
}

// halt ends a partition with an error.
func (f *Fetcher) halt(p *partition, err error) {
	p.isHalted = true
	f.hold(p, &record.Slice{}, retry.Fatal(err))
}

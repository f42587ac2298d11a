// Package pace sizes barriers, and chooses their transactions' timeouts, by the rate that the brokers really give.
//
// A broker with a quota takes a burst of ten seconds' worth at once, and then tells the client to wait. So one quick
// barrier proves little. The limit starts low and grows by half at most, which keeps the first barrier past the
// quota small. Under a quota, the rate is what went through in the broker's whole window. Otherwise it is the last
// barrier's.
//
// The package reads no clock. Sizes are in the unit in which the service fills a barrier, which is memory. They are
// several times what goes over the wire, and only their ratios matter.
package pace

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/emit"
)

const (
	// firstLimit is the limit before anything is known. Below minLimit, a barrier is mostly overhead.
	firstLimit = 2 << 20
	minLimit   = 128 << 10
	growth     = 1.5

	// A barrier should take targetTime beyond what the smallest barrier takes, and at most maxTargetTime.
	targetTime    = 4 * time.Second
	maxTargetTime = 20 * time.Second

	// A barrier is worth its round trips once its records take sendingPerClosing times as long as its closing.
	sendingPerClosing = 4

	// A Kafka broker averages over the last quotaWindow, and over up to one more quotaSample.
	quotaWindow = 10 * time.Second
	quotaSample = time.Second
	// calmAfter is how long after the end of a throttle the quota is taken to be out of the way.
	calmAfter = 30 * time.Second
	// A quota is taken to be lifted once a window holds liftedAt times what it held at the last throttle.
	liftedAt = 4

	// Timeouts go up in steps, since each change needs a new producer. The highest is within the brokers' default
	// transaction.max.timeout.ms.
	timeoutStep = 3
	maxTimeout  = 81 * emit.TransactionTimeout
	// longTimeout outlasts a wait for the whole quota window, and the throttle after that.
	longTimeout = timeoutStep * emit.TransactionTimeout
	// timeoutMargin is how many times its expected duration a transaction is given.
	timeoutMargin = 2.5
)

// Attempt is what became of one barrier's transaction.
type Attempt struct {
	Bytes   int
	Timeout time.Duration
	// Sending is the time for the records, and Closing the time for the offsets and the commit.
	Sending, Closing time.Duration
	// Throttled is how long the brokers told the producer to wait, and ThrottledUntil is when that wait ends.
	Throttled      time.Duration
	ThrottledUntil time.Time
}

func (a Attempt) took() time.Duration { return a.Sending + a.Closing }

// Pacer learns from each barrier how much the next may hold. It is not safe for concurrent use.
type Pacer struct {
	limit, maxLimit int
	recent          []commit // those that a broker may still count against a quota, oldest first

	// No barrier is quicker for being smaller than these two say.
	closing      time.Duration // of the last barrier
	smallestCost time.Duration // of a barrier at about minLimit, with the wait after it; 0 if that is not known

	// worthRoundTrips is for WorthRoundTrips, by each of the last two barriers.
	worthRoundTrips [2]int

	throttledUntil time.Time // zero if the brokers have never throttled
	// quotaBytes is what the brokers' window held at the last throttle. It is 0 if there is no reason to expect a quota.
	quotaBytes int
	// slow means that the limit reflects the brokers' rate, and not only how far the limit has grown.
	slow bool

	overruns  int       // the transactions that have run out of time since the last commit
	tooLarge  Attempt   // the last of those whose size was to blame; zero once such a size has been quick
	longUntil time.Time // until when no timeout is below longTimeout
}

// commit is a barrier that has committed.
type commit struct {
	began, ended time.Time
	bytes        int
}

// New returns a Pacer whose limit never passes maxLimit.
func New(maxLimit int) *Pacer { return &Pacer{limit: min(firstLimit, maxLimit), maxLimit: maxLimit} }

// Limit returns how many bytes the next barrier may gather.
func (p *Pacer) Limit() int { return p.limit }

// WorthRoundTrips returns the size from which a barrier's time goes mostly to its records, and not to the round trips
// that close it. That is large only where the brokers are far. One slow closing does not count.
func (p *Pacer) WorthRoundTrips() int { return min(p.worthRoundTrips[0], p.worthRoundTrips[1]) }

// Throttled reports whether the brokers have throttled the barriers lately.
func (p *Pacer) Throttled(now time.Time) bool { return now.Before(p.throttledUntil.Add(calmAfter)) }

// Slow reports whether the brokers take barriers, but slowly.
func (p *Pacer) Slow(now time.Time) bool { return p.Throttled(now) || p.slow && p.overruns == 0 }

// Timeout chooses the timeout for a barrier's transaction. It is the usual one wherever that will do, since the
// transaction of a dead replica holds readers up for so long.
func (p *Pacer) Timeout(now time.Time, bytes int) time.Duration {
	var needed time.Duration
	if p.slow {
		needed = scale(p.target(), timeoutMargin*float64(bytes)/float64(p.limit))
	}
	if p.isLikeTooLarge(bytes) {
		needed = max(needed, timeoutStep*p.tooLarge.Timeout)
	}
	mayMeetKnownQuota := p.quotaBytes > 0 && bytes >= p.limit/2
	if needed > emit.TransactionTimeout || mayMeetKnownQuota || p.Throttled(now) || p.overruns > 1 {
		p.longUntil = now.Add(calmAfter)
	}

	timeout := emit.TransactionTimeout
	if now.Before(p.longUntil) {
		timeout = longTimeout
	}
	for timeout < min(needed, maxTimeout) {
		timeout *= timeoutStep
	}
	return timeout
}

func (p *Pacer) isLikeTooLarge(bytes int) bool {
	return p.tooLarge.Bytes > 0 && bytes >= p.tooLarge.Bytes/2
}

// target returns how long a full barrier should take. A cost that no size avoids comes on top, or else a distant
// broker or a quota on requests would shrink the barriers for nothing.
func (p *Pacer) target() time.Duration {
	return min(targetTime+max(p.closing, p.smallestCost), maxTargetTime)
}

// Committed takes a barrier that has just committed.
func (p *Pacer) Committed(now time.Time, a Attempt) {
	p.noteThrottle(a)
	p.overruns = 0
	if p.isLikeTooLarge(a.Bytes) && a.took() < p.tooLarge.Timeout/2 {
		p.tooLarge = Attempt{}
	}

	wait := max(0, p.throttledUntil.Sub(now))
	p.closing = a.Closing
	worth := float64(a.Bytes) * sendingPerClosing * a.Closing.Seconds() / max(a.Sending, time.Millisecond).Seconds()
	p.worthRoundTrips = [2]int{p.worthRoundTrips[1], int(min(worth, float64(p.maxLimit)))}
	p.smallestCost = min(p.smallestCost, a.took()+wait)
	if p.limit <= 2*minLimit && a.Bytes <= 4*minLimit {
		p.smallestCost = a.took() + wait
	}

	bytes, span := p.addToWindow(now, a)
	if bytes > liftedAt*p.quotaBytes {
		p.quotaBytes = 0
	}
	switch {
	case a.Throttled > 0:
		p.quotaBytes = bytes
		// A broker chooses the wait so that the bytes in its window, over the window and the wait, equal the quota.
		p.setLimit(p.fit(bytes, span+wait))
	case p.Throttled(now):
		p.setLimit(max(p.limit, p.fit(bytes, span)))
	default:
		p.followLastBarrier(a)
	}
}

// followLastBarrier sets the limit where there is no sign of a quota.
func (p *Pacer) followLastBarrier(a Attempt) {
	fit := p.fit(a.Bytes, a.took())
	if a.took() > p.target() {
		if a.Bytes >= minLimit { // a smaller barrier says nothing of the rate
			p.slow = true
			p.setLimit(min(p.limit, fit))
		}
		return
	}

	if a.took() < targetTime/4 {
		p.slow = false
	}
	grown := max(a.Bytes, int(growth*float64(min(a.Bytes, p.limit))))
	p.setLimit(max(p.limit, min(grown, fit)))
}

// Failed takes a barrier that has failed, for any reason.
func (p *Pacer) Failed(a Attempt) {
	p.noteThrottle(a)
	if a.Throttled > 0 {
		p.quotaBytes = max(p.quotaBytes, a.Bytes)
	}
	if a.took() < a.Timeout {
		return
	}

	// An outage also runs the time out. It must not lead to ever longer timeouts, which would hide its end.
	couldNotShrink := a.Bytes > max(2*p.limit, firstLimit)
	if couldNotShrink || a.Throttled > a.Timeout/3 {
		p.tooLarge = a
	}
	p.overruns++
	p.slow = true
	p.setLimit(min(p.limit/2, p.fit(a.Bytes, 2*a.Timeout)))
}

func (p *Pacer) noteThrottle(a Attempt) {
	if a.Throttled > 0 {
		p.throttledUntil = a.ThrottledUntil
		p.slow = true
	}
}

// addToWindow notes a commit, and returns the bytes in the brokers' quota window and the time that they span.
func (p *Pacer) addToWindow(now time.Time, a Attempt) (bytes int, span time.Duration) {
	p.recent = append(p.recent, commit{began: now.Add(-a.took()), ended: now, bytes: a.Bytes})
	first := slices.IndexFunc(p.recent, func(c commit) bool { return now.Sub(c.ended) < quotaWindow+quotaSample })
	p.recent = p.recent[first:]
	for _, c := range p.recent {
		bytes += c.bytes
	}
	return bytes, max(quotaWindow, now.Sub(p.recent[0].began))
}

// fit returns the bytes that fit into the target time, if so many bytes take so long.
func (p *Pacer) fit(bytes int, took time.Duration) int {
	fit := float64(bytes) * p.target().Seconds() / max(took, time.Millisecond).Seconds()
	return int(min(fit, float64(p.maxLimit)))
}

func (p *Pacer) setLimit(bytes int) { p.limit = min(max(bytes, minLimit), p.maxLimit) }

func scale(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

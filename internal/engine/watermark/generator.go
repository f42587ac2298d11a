// Package watermark derives one input partition's watermark from the times of its events, where the user has set
// no delay.
//
// A Generator keeps a front: the highest time that the partition's events agree on. The watermark trails the front
// by a delay that follows the partition's disorder (disorder.go). An event that is more than MinDelay ahead of the
// front is a candidate. It moves the front only once its neighbours confirm it, since it may come from a device
// with a fast clock (jump.go).
//
// The package is pure. Its state follows from the events that it has observed, in order, and from the calls of
// Settle. All times and lengths are in microseconds.
package watermark

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

// None is the front and the watermark until the first events have been confirmed.
const None = math.MinInt64

// The delay stays within these bounds, both inclusive.
const (
	MinDelay = 5 * timetext.Second
	MaxDelay = 300 * timetext.Second
)

const (
	// reviewEvents is the number of events after which the step and the delay are computed anew.
	reviewEvents = 32

	// maxDoubted is how many doubtful events in a row show that the doubt itself is mistaken.
	maxDoubted = 1024
)

// Device stands for what has sent an event: hashes of the query's key and of the record's key. Each is 0 if the
// event has no such key.
type Device struct{ QueryKey, RecordKey uint32 }

// mayBe reports whether two events have one of their keys in common.
func (d Device) mayBe(other Device) bool {
	sameQueryKey := d.QueryKey != 0 && d.QueryKey == other.QueryKey
	return sameQueryKey || d.RecordKey != 0 && d.RecordKey == other.RecordKey
}

// Generator follows one partition. It holds no pointer, so a copy is a snapshot.
type Generator struct {
	front int64
	step  int64 // the mean advance of the front for each event, lately

	reviewFront int64 // the front at the last review
	reviewed    int   // the events since then; below reviewEvents

	trust int // how many more doubtful events are to be ignored

	leader        Device // whose candidate last moved the front, or else that sent the first event
	lastDissenter Device
	stalled       int // counts the events that have dissented since the front last moved

	jump     jump
	disorder disorder
}

// New returns the Generator of a partition that has had no event.
func New() Generator {
	return Generator{front: None, reviewFront: None, disorder: newDisorder()}
}

// Front returns the highest confirmed time, or None.
func (g *Generator) Front() int64 { return g.front }

// Delay returns how far the watermark is to trail the front.
func (g *Generator) Delay() int64 { return g.disorder.delay }

// HasCandidates reports whether some events are ahead of the front, and not yet confirmed.
func (g *Generator) HasCandidates() bool { return g.jump.held > 0 }

// Watermark returns the watermark that the events allow. It falls when the delay grows, so the caller must keep
// the highest.
func (g *Generator) Watermark() int64 {
	if g.front == None {
		return None
	}
	return g.front - g.disorder.delay
}

// Newest returns the latest candidate to arrive, or else the front.
func (g *Generator) Newest() int64 {
	if g.jump.held == 0 {
		return g.front
	}
	return g.jump.times[g.jump.held-1]
}

// ObserveUsual is Observe for an event whose device does not matter, as nearly all are. For any other event it
// does nothing, and reports false.
func (g *Generator) ObserveUsual(t int64) bool {
	if g.jump.held > 0 || t > g.front+MinDelay {
		return false
	}
	g.trust = maxDoubted
	g.follow(t)
	return true
}

// ObserveRun calls ObserveUsual for the first times, for as long as that reports true, and returns how many those are.
// highest starts with the highest watermark so far. ObserveRun stores there the highest after each of those events.
func (g *Generator) ObserveRun(times, highest []int64) (observed int) {
	for observed < len(times) {
		beforeReview := min(len(times), observed+reviewEvents-1-g.reviewed)
		observed += g.followNear(times[observed:beforeReview], highest[observed:])
		if observed == len(times) || !g.ObserveUsual(times[observed]) {
			break
		}
		highest[observed+1] = max(highest[observed], g.Watermark())
		observed++
	}
	return observed
}

// followNear is ObserveRun for times within MinDelay of the front, which bring no review. Such times change no delay.
// Whether a time moves the front is hard to predict, so no branch depends on that.
func (g *Generator) followNear(times, highest []int64) (followed int) {
	if g.jump.held > 0 || g.front == None {
		return 0
	}
	front := g.front
	delay := g.disorder.delay
	watermark := highest[0]
	after := highest[1:][:len(times)]
	for _, t := range times {
		if t > front+MinDelay || t < front-MinDelay {
			break
		}
		front = max(front, t)
		watermark = max(watermark, front-delay)
		after[followed] = watermark
		followed++
	}

	if followed > 0 {
		g.trust = maxDoubted
	}
	if front > g.front {
		g.front = front
		g.stalled = 0
	}
	g.disorder.current.events += int64(followed)
	g.reviewed += followed
	return followed
}

// Observe takes the time of the partition's next event.
func (g *Generator) Observe(t int64, from Device) {
	g.trust = maxDoubted
	g.observe(t, from)
}

// ObserveDoubtful is Observe for a time that the clock or the Kafka timestamp contradicts. It counts only in a
// partition where all times are so, since then the clock or the timestamps are what is wrong.
func (g *Generator) ObserveDoubtful(t int64, from Device) {
	if g.trust > 0 {
		g.trust--
		return
	}
	g.observe(t, from)
}

func (g *Generator) observe(t int64, from Device) {
	if t > g.front+MinDelay {
		g.addCandidate(t, from)
		return
	}
	if g.jump.held > 0 && t >= g.front-MaxDelay {
		g.dissent(t, from)
	}
	g.follow(t)
}

// follow takes an event that is no candidate.
func (g *Generator) follow(t int64) {
	switch {
	case t > g.front:
		g.front = t
		g.stalled = 0
	case t < g.front-MaxDelay:
		return // no delay would take it, so it says nothing of the partition
	default:
		g.disorder.noteBehind(g.front-t, 1)
	}

	g.disorder.current.events++
	g.reviewed++
	if g.reviewed == reviewEvents {
		g.review((g.front - g.reviewFront) / reviewEvents)
	}
}

func (g *Generator) review(step int64) {
	g.step = step
	g.reviewFront = g.front
	g.reviewed = 0
	g.disorder.review(g.front)
}

// Package watermark derives one input partition's watermark from the times of its events, where the user has set
// no delay.
//
// A Generator keeps a front: the highest time that the partition's events agree on. The watermark trails the front
// by a delay that follows the partition's disorder (disorder.go). An event that is more than MinDelay ahead of the
// front is a candidate. It moves the front only once its neighbours confirm it, since it may come from a device
// with a fast clock.
//
// The package is pure. Its state follows from the times that it has observed, in order, and from the calls of
// Settle. All times and lengths are in microseconds.
package watermark

import (
	"math"
	"slices"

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
	// A jump is confirmed by as many candidates as the partition usually gets in confirmationSpan, within these
	// bounds. So a busy partition withstands a longer run of one device's records.
	confirmationSpan = 30 * timetext.Second
	minConfirmations = 12
	maxConfirmations = 64

	// A jump of up to usualSteps steps is an ordinary pause, for which one further candidate is enough.
	usualSteps = 16

	// Each event that stays near the front outweighs dissentWeight candidates. After maxDissent such events with
	// no advance, they are taken to come from a stuck clock, and no longer count.
	dissentWeight = 3
	maxDissent    = 1 << 18

	// reviewEvents is the number of events after which the step and the delay are computed anew.
	reviewEvents = 32
)

// Generator follows one partition. It holds no pointer, so a copy is a snapshot.
type Generator struct {
	front int64
	step  int64 // the mean advance of the front for each event, lately

	reviewFront int64 // the front at the last review
	reviewed    int   // the events since then; below reviewEvents

	// These describe what has come since the front last advanced.
	candidates [maxConfirmations]int64 // the latest ones, in order of arrival; all are above front + MinDelay
	held       int                     // how many of the candidates are in use
	support    int                     // counts all candidates; at least held
	dissent    int                     // counts the other events since the first candidate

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
func (g *Generator) HasCandidates() bool { return g.held > 0 }

// Watermark returns the watermark that the events allow, with the front taken as no later than latest. It falls
// when the delay grows, so the caller must keep the highest.
func (g *Generator) Watermark(latest int64) int64 {
	if g.front == None {
		return None
	}
	return min(g.front, latest) - g.disorder.delay
}

// Newest returns the front, or the highest candidate up to latest if there is one.
func (g *Generator) Newest(latest int64) int64 {
	newest := g.front
	for _, t := range g.candidates[:g.held] {
		if t <= latest {
			newest = max(newest, t)
		}
	}
	return newest
}

// Observe takes the time of the partition's next event.
func (g *Generator) Observe(t int64) {
	switch {
	case t > g.front+MinDelay:
		g.addCandidate(t)
		return
	case t > g.front:
		g.advance(t)
	case t < g.front-MaxDelay:
		return // no delay would take it, so it says nothing of the partition
	default:
		g.disorder.noteBehind(g.front - t)
		if g.held > 0 {
			g.dissent++
		}
	}
	g.countEvent()
}

// advance moves the front on, which shows that the candidates were ahead of their neighbours.
func (g *Generator) advance(front int64) {
	g.front = front
	g.held = 0
	g.support = 0
	g.dissent = 0
}

func (g *Generator) countEvent() {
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

func (g *Generator) addCandidate(t int64) {
	if g.held > 0 {
		earlier := min(t, g.candidates[g.held-1])
		if earlier <= g.front+usualPause(g.step) {
			g.advance(earlier)
			g.countEvent()
			g.Observe(t)
			return
		}
	}

	if g.held == len(g.candidates) {
		copy(g.candidates[:], g.candidates[1:])
		g.held--
	}
	g.candidates[g.held] = t
	g.held++
	g.support++

	if g.held >= g.confirmationsNeeded() && !g.isDisputed() {
		g.confirm()
	}
}

// usualPause returns the longest pause between two events that is no surprise.
func usualPause(step int64) int64 { return min(step, MaxDelay/usualSteps) * usualSteps }

func (g *Generator) confirmationsNeeded() int {
	if g.front == None {
		return minConfirmations
	}
	expected := confirmationSpan / max(g.step, 1)
	return int(min(max(expected, minConfirmations), maxConfirmations))
}

func (g *Generator) isDisputed() bool {
	return g.dissent*dissentWeight > g.support && g.dissent < maxDissent
}

// confirm moves the front to the lowest candidates, and on through those that follow closely. Most of the
// candidates may be from one fast device, and a few may be stragglers.
func (g *Generator) confirm() {
	buffer := g.candidates
	sorted := buffer[:g.held]
	slices.Sort(sorted)
	step := medianStep(sorted)

	last := len(sorted) / 6
	for ; last+1 < len(sorted); last++ {
		reach := max(MinDelay, usualPause(step))
		if last+2 == len(sorted) {
			reach = MinDelay // the highest candidate has no later one to confirm it
		}
		if sorted[last+1]-sorted[last] > reach {
			break
		}
	}
	g.accept(sorted[last], step)
}

// Settle confirms the candidates up to latest, for a partition in which no neighbours are to be expected soon.
// It leaves alone a few candidates that later events have disputed.
func (g *Generator) Settle(latest int64) {
	newest := g.Newest(latest)
	if newest == g.front || g.dissent > 0 && g.support < minConfirmations {
		return
	}
	buffer := g.candidates
	sorted := buffer[:g.held]
	slices.Sort(sorted)

	step := g.step
	if len(sorted) > 1 {
		step = medianStep(sorted)
	}
	g.accept(newest, step)
}

// medianStep returns the median difference between neighbours among two or more sorted times.
func medianStep(sorted []int64) int64 {
	var buffer [maxConfirmations]int64
	steps := buffer[:len(sorted)-1]
	for i := range steps {
		steps[i] = sorted[i+1] - sorted[i]
	}
	slices.Sort(steps)
	return steps[len(steps)/2]
}

// accept moves the front to a candidate. It learns from the disorder of the candidates up to there, and keeps
// those that are still far ahead.
func (g *Generator) accept(front, step int64) {
	buffer := g.candidates
	arrived := buffer[:g.held]
	g.advance(front)

	highest := int64(None)
	for _, t := range arrived {
		if t > front+MinDelay {
			g.candidates[g.held] = t
			g.held++
			continue
		}
		highest = max(highest, t)
		if behind := highest - t; behind <= MaxDelay {
			g.disorder.noteBehind(behind)
			g.disorder.current.events++
		}
	}
	g.support = g.held
	g.review(step)
}

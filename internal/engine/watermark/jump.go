package watermark

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

// Events that are far ahead of the front propose a jump, and the partition's events vote on it. A candidate is a
// vote for the jump, and an event that stays near the front is a vote against it. A run of one device's events is
// one vote, so neither a fast device nor a slow one can decide.

const (
	// A jump takes as many votes as the partition usually gets events in confirmationSpan, within these bounds.
	confirmationSpan = 30 * timetext.Second
	minVotes         = 12
	maxVotes         = 64

	// minSettlingVotes is enough where no more will come.
	minSettlingVotes = 3

	// A jump of up to usualSteps steps is an ordinary pause, for which two votes in a row are enough.
	usualSteps = 16

	// A vote against outweighs dissentWeight votes for. After maxStalled events that stay near the front and do
	// not move it, they are taken to come from a stuck clock, and no longer count.
	dissentWeight = 3
	maxStalled    = 1 << 18

	// After maxRepeats events in a row, one device is taken to be all the traffic that there is.
	maxRepeats = 1024
)

// jump is the proposal that is being voted on. The zero jump is none.
type jump struct {
	times [maxVotes]int64 // of the latest candidates that had a vote, in order of arrival; all are above the front
	held  int             // how many of the times are in use

	votes    int   // for the jump, less those against it; above 0 while any time is held
	dissents int   // counts the events that have stayed near the front
	lead     int64 // how far the latest of those was behind the candidate before it

	proposer Device // of the latest candidate
	repeats  int    // the proposer's further candidates in a row
	unbroken bool   // no event has dissented since the latest candidate
}

func (j *jump) candidates() []int64 { return j.times[:j.held] }

// sortedInto copies the candidates into a buffer, and returns them in order of time.
func (j *jump) sortedInto(buffer *[maxVotes]int64) []int64 {
	sorted := append(buffer[:0], j.candidates()...)
	slices.Sort(sorted)
	return sorted
}

func (j *jump) hold(t int64) {
	if j.held == len(j.times) {
		copy(j.times[:], j.times[1:])
		j.held--
	}
	j.times[j.held] = t
	j.held++
}

func (g *Generator) addCandidate(t int64, from Device) {
	j := &g.jump
	if g.front == None && j.held == 0 {
		g.leader = from
	}
	// A device that carries on from the front, as a partition's only device does, is ahead of no other.
	if j.held > 0 && from.mayBe(j.proposer) && !from.mayBe(g.leader) {
		g.repeatCandidate(t)
		return
	}

	if j.unbroken && min(t, j.times[j.held-1]) <= g.front+usualPause(g.step) {
		g.acceptPause(t, from)
		return
	}

	j.hold(t)
	j.votes++
	j.proposer = from
	j.repeats = 0
	j.unbroken = true
	if j.votes >= g.votesNeeded() {
		g.confirm()
	}
}

// repeatCandidate adds an event to the latest candidate, which is from the same device.
func (g *Generator) repeatCandidate(t int64) {
	j := &g.jump
	latest := &j.times[j.held-1]
	if behind := *latest - t; behind <= MaxDelay {
		g.disorder.noteBehind(behind, 1)
	}
	*latest = max(*latest, t)

	j.repeats++
	if j.repeats == maxRepeats {
		g.leader = j.proposer
		g.accept(t, max(g.step, MaxDelay/usualSteps))
	}
}

// acceptPause moves the front to the earlier of the latest candidate and a new one. The later one is judged anew.
func (g *Generator) acceptPause(t int64, from Device) {
	other := g.jump.times[g.jump.held-1]
	otherFrom := g.jump.proposer
	g.jump = jump{}
	if t < other {
		g.follow(t)
		g.leader = from
		g.observe(other, otherFrom)
		return
	}
	g.follow(other)
	g.leader = otherFrom
	g.observe(t, from)
}

// dissent counts an event that is within MaxDelay behind the front and MinDelay ahead of it, before the front moves.
func (g *Generator) dissent(t int64, from Device) {
	j := &g.jump
	j.dissents++
	j.lead = max(0, j.times[j.held-1]-t)
	j.repeats = 0
	j.unbroken = false

	g.stalled++
	if !from.mayBe(g.lastDissenter) && (t > g.front || g.stalled <= maxStalled) {
		j.votes -= dissentWeight
	}
	g.lastDissenter = from

	j.held = len(slices.DeleteFunc(j.candidates(), func(candidate int64) bool { return candidate <= t }))
	if j.votes <= 0 || j.held == 0 {
		*j = jump{}
	}
}

// usualPause returns the longest pause between two events that is no surprise.
func usualPause(step int64) int64 { return min(step, MaxDelay/usualSteps) * usualSteps }

func (g *Generator) votesNeeded() int {
	if g.front == None {
		return minVotes
	}
	expected := confirmationSpan / max(g.step, 1)
	return int(min(max(expected, minVotes), maxVotes))
}

// confirm moves the front to the lowest candidates, and on through those that follow closely. Most of the
// candidates may be from fast devices, and a few may be stragglers.
func (g *Generator) confirm() {
	var buffer [maxVotes]int64
	sorted := g.jump.sortedInto(&buffer)
	step := g.medianStep(sorted)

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

// Settle confirms the latest candidate, for a partition in which no more votes are to be expected soon.
//
// It leaves alone a few candidates that other events have disputed. It also leaves alone one or two that are far
// ahead, since a fast device may have sent the partition's last event. From credibleFrom on, the caller has other
// grounds to believe a time.
func (g *Generator) Settle(credibleFrom int64) {
	j := &g.jump
	if j.held == 0 || j.dissents > 0 && j.votes < minVotes {
		return
	}
	latest := g.Newest()
	isSurprise := g.front != None && latest > g.front+usualPause(g.step)
	if isSurprise && j.votes < minSettlingVotes && latest < credibleFrom {
		return
	}

	var buffer [maxVotes]int64
	g.accept(latest, g.medianStep(j.sortedInto(&buffer)))
}

// medianStep returns the median difference between neighbours among sorted times, or the present step if there
// is only one time.
func (g *Generator) medianStep(sorted []int64) int64 {
	if len(sorted) == 1 {
		return g.step
	}
	var buffer [maxVotes]int64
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
	voted := g.jump
	g.jump = jump{}

	// The events that stayed behind may be a slower producer's, which the delay should wait for.
	if voted.lead <= MaxDelay {
		g.disorder.noteBehind(voted.lead, int64(voted.dissents))
	}
	g.front = front
	g.stalled = 0
	if front == voted.times[voted.held-1] {
		g.leader = voted.proposer
	}

	highest := int64(None)
	for _, t := range voted.candidates() {
		if t > front+MinDelay {
			g.jump.hold(t)
			g.jump.votes++
			g.jump.proposer = voted.proposer
			continue
		}
		highest = max(highest, t)
		if behind := highest - t; behind <= MaxDelay {
			g.disorder.noteBehind(behind, 1)
			g.disorder.current.events++
		}
	}
	g.review(step)
}

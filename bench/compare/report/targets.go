package report

import (
	"fmt"
	"time"
)

// target is a row of the table of targets.
type target struct {
	measure, goal string
	measured      string // empty if a figure is lacking
	met           bool
}

func (r *Results) targets() (rows [][]string) {
	ours := func(w Workload) Run { return r.best(w, Sessionizer) }
	against := func(w Workload, peer Engine, least float64) target {
		return atLeast(r.title(w)+", against "+engineTitles[peer], ours(w), r.best(w, peer), least)
	}
	few, many := r.barrierTargets()
	for _, t := range []target{
		against(Direct, Flink, 8), against(Direct, FlinkProcess, 8),
		atLeast("The further aim, against Flink's windows", ours(Direct), r.best(Direct, Flink), 15),
		against(Direct, Streams, 20), against(Direct, StreamsProcess, 20),
		against(Shuffled, Flink, 5), against(Shuffled, FlinkProcess, 5),
		costsAtMost("CPU against a consumer that only reads", ours(Direct), r.best(Direct, Reader), 2.5),
		r.memoryTarget(),
		r.leanerPeerTarget(),
		costsAtMost("CPU for each event, with ten times the events", ours(TenTimes), ours(Direct), 1.3),
		costsAtMost("The same, ten million open sessions against one million", ours(TenMillion), ours(Million), 1.3),
		r.coresTarget(),
		r.latencyTarget("From the event that closes a session to its committed result, p99", Direct, 1),
		r.latencyTarget("The same, shuffled", Shuffled, 2),
		few, many,
	} {
		verdict := "**MISSED**"
		if t.measured == "" {
			verdict = "not measured"
		} else if t.met {
			verdict = "met"
		}
		rows = append(rows, []string{t.measure, t.measured, t.goal, verdict})
	}
	return rows
}

func atLeast(measure string, ours, theirs Run, least float64) target {
	t := target{measure: measure, goal: fmt.Sprintf("%g × or more", least)}
	if x, ok := ratio(ours, theirs); ok {
		t.measured = fmt.Sprintf("%.2f ×", x)
		t.met = x >= least
	}
	return t
}

func costsAtMost(measure string, ours, base Run, most float64) target {
	t := target{measure: measure, goal: fmt.Sprintf("at most %g ×", most)}
	if x, ok := ratio(base, ours); ok {
		t.measured = fmt.Sprintf("%.2f ×", x)
		t.met = x <= most
	}
	return t
}

func (r *Results) memoryTarget() target {
	t := target{measure: "Peak resident memory, a million open sessions", goal: "under 300 MB"}
	if ours := r.best(Million, Sessionizer); ours.Outcome == Finished {
		t.measured = megabytes(ours.PeakBytes)
		t.met = ours.PeakBytes < 300e6
	}
	return t
}

// leanerPeerTarget also counts a peer that did not finish, whose peak could only have grown.
func (r *Results) leanerPeerTarget() target {
	t := target{measure: "The same against the leaner peer", goal: "at most 0.2 ×"}
	var leanest Run
	for _, peer := range Peers {
		for _, run := range r.of(Million, peer) {
			if (run.Outcome == Finished || run.Outcome == Unfinished) && (leanest.Outcome == "" || run.PeakBytes < leanest.PeakBytes) {
				leanest = run
			}
		}
	}
	if ours := r.best(Million, Sessionizer); ours.Outcome == Finished && leanest.Outcome != "" {
		x := float64(ours.PeakBytes) / float64(leanest.PeakBytes)
		t.measured = fmt.Sprintf("%.2f × the %s of %s", x, megabytes(leanest.PeakBytes), leanest.Title())
		t.met = x <= 0.2
	}
	return t
}

func (r *Results) coresTarget() target {
	t := target{measure: "`replay` on two cores against one, with identical output", goal: "1.7 × or more"}
	if c := r.Cores; c != nil {
		x := c.One.Seconds() / c.Two.Seconds()
		t.measured = fmt.Sprintf("%.3f ×: %s against %s", x, seconds(c.Two), seconds(c.One))
		t.met = x >= 1.7
	}
	return t
}

func (r *Results) latencyTarget(measure string, w Workload, commits int) target {
	t := target{measure: measure}
	if l, ok := r.Latency[w]; ok {
		most := time.Duration(commits) * (l.Commit + 250*time.Millisecond)
		t.goal = fmt.Sprintf("at most %d ms", most.Milliseconds())
		t.met = l.P99 <= most
		t.measured = fmt.Sprintf("%d ms; the median is %d ms, and the worst of %s is %d ms", l.P99.Milliseconds(), l.P50.Milliseconds(), count(l.Sessions), l.Max.Milliseconds())
	}
	return t
}

// barrierTargets put numbers to "the bytes follow the sessions that changed, not those that are open".
func (r *Results) barrierTargets() (open, changed target) {
	open = target{measure: "Bytes to Redis at a barrier, with a hundred times the open sessions", goal: "at most 2 ×"}
	changed = target{measure: "The same, with ten times the changed sessions", goal: "5 × or more"}
	if b := r.Barriers; b != nil {
		x := float64(b.Many.Bytes) / float64(b.Few.Bytes)
		y := float64(b.Busy.Bytes) / float64(b.Many.Bytes)
		open.measured = fmt.Sprintf("%.2f ×: %s, against %s", x, b.Many, b.Few)
		open.met = x <= 2
		changed.measured = fmt.Sprintf("%.2f ×: %s", y, b.Busy)
		changed.met = y >= 5
	}
	return open, changed
}

func (b Barrier) String() string {
	return fmt.Sprintf("%s bytes for %s changed of %s", rounded(float64(b.Bytes)), count(b.Changed), count(b.Open))
}

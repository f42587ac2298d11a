package report

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// measure is a figure that is derived from the results, with the project's target for it.
type measure struct {
	title    string
	measured string // empty if a run is lacking
	target   string
	met      bool
}

// Targets returns a Markdown table that compares each measure with the project's target. The table is for
// developers, and does not belong in the manual.
func (r *Results) Targets() string {
	var rows [][]string
	for _, m := range slices.Concat(r.speedups(), r.otherMeasures()) {
		rows = append(rows, []string{m.title, m.measured, m.target, m.outcome()})
	}
	var out strings.Builder
	writeTable(&out, []string{"measure", "measured", "target", "outcome"}, 4, rows)
	return out.String()
}

func (m measure) outcome() string {
	switch {
	case m.measured == "":
		return "not measured"
	case m.met:
		return "met"
	default:
		return "**MISSED**"
	}
}

// speedups returns sessionizer's rates as multiples of the peers' rates.
func (r *Results) speedups() []measure {
	furtherAim := r.speedup(Direct, Flink, 15)
	furtherAim.title = "The further aim, against Flink's windows"
	return []measure{
		r.speedup(Direct, Flink, 8),
		r.speedup(Direct, FlinkProcess, 8),
		furtherAim,
		r.speedup(Direct, Streams, 20),
		r.speedup(Direct, StreamsProcess, 20),
		r.speedup(Shuffled, Flink, 5),
		r.speedup(Shuffled, FlinkProcess, 5),
	}
}

func (r *Results) speedup(w Workload, peer Engine, least float64) measure {
	m := measure{
		title:  r.title(w) + ", against " + engineTitles[peer],
		target: fmt.Sprintf("%g × or more", least),
	}
	if x, ok := ratio(r.best(w, Sessionizer), r.best(w, peer)); ok {
		m.measured = fmt.Sprintf("%.2f ×", x)
		m.met = x >= least
	}
	return m
}

// otherMeasures returns the measures of cost, memory, scaling, latency and barriers.
func (r *Results) otherMeasures() []measure {
	ours := func(w Workload) Run { return r.best(w, Sessionizer) }
	open, changed := r.barrierBytes()
	return []measure{
		relativeCost("CPU against a consumer that only reads", ours(Direct), r.best(Direct, Reader), 2.5),
		r.peakMemory(),
		r.memoryAgainstPeers(),
		relativeCost("CPU for each event, with ten times the events", ours(TenTimes), ours(Direct), 1.3),
		relativeCost("CPU for each event, ten million open sessions against one million",
			ours(TenMillion), ours(Million), 1.3),
		r.secondCore(),
		r.latency("From the event that closes a session to its committed result, p99", Direct, 1),
		r.latency("The same latency with the shuffle", Shuffled, 2),
		open,
		changed,
	}
}

// relativeCost compares the CPU for each event in two runs.
func relativeCost(title string, ours, base Run, most float64) measure {
	m := measure{title: title, target: fmt.Sprintf("at most %g ×", most)}
	if x, ok := ratio(base, ours); ok {
		m.measured = fmt.Sprintf("%.2f ×", x)
		m.met = x <= most
	}
	return m
}

func (r *Results) peakMemory() measure {
	m := measure{title: "Peak resident memory, a million open sessions", target: "under 300 MB"}
	if ours := r.best(Million, Sessionizer); ours.Outcome == Finished {
		m.measured = megabytes(ours.PeakBytes)
		m.met = ours.PeakBytes < 300e6
	}
	return m
}

func (r *Results) memoryAgainstPeers() measure {
	m := measure{title: "That memory against the leanest peer's", target: "at most 0.2 ×"}
	ours := r.best(Million, Sessionizer)
	leanest, found := r.leanestPeer()
	if ours.Outcome == Finished && found {
		x := float64(ours.PeakBytes) / float64(leanest.PeakBytes)
		m.measured = fmt.Sprintf("%.2f × the %s of %s", x, megabytes(leanest.PeakBytes), leanest.Title())
		m.met = x <= 0.2
	}
	return m
}

// leanestPeer returns the peer's run that held a million sessions in the least memory. A run that did not
// finish counts too, since its peak could only have grown.
func (r *Results) leanestPeer() (leanest Run, found bool) {
	for _, peer := range Peers {
		for _, run := range r.runsOf(Million, peer) {
			if run.Outcome != Finished && run.Outcome != Unfinished {
				continue
			}
			if !found || run.PeakBytes < leanest.PeakBytes {
				leanest = run
				found = true
			}
		}
	}
	return leanest, found
}

func (r *Results) secondCore() measure {
	m := measure{title: "`replay` on two cores against one, with identical output", target: "1.7 × or more"}
	if c := r.Cores; c != nil {
		x := c.One.Seconds() / c.Two.Seconds()
		m.measured = fmt.Sprintf("%.3f ×: %s against %s", x, seconds(c.Two), seconds(c.One))
		m.met = x >= 1.7
	}
	return m
}

// latency allows a commit interval and 250 ms for each commit that a result waits for.
func (r *Results) latency(title string, w Workload, commits int) measure {
	l, ok := r.Latency[w]
	if !ok {
		return measure{title: title}
	}
	most := time.Duration(commits) * (l.Commit + 250*time.Millisecond)
	return measure{
		title: title,
		measured: fmt.Sprintf("%d ms; the median is %d ms, and the worst of %s is %d ms",
			l.P99.Milliseconds(), l.P50.Milliseconds(), count(l.Sessions), l.Max.Milliseconds()),
		target: fmt.Sprintf("at most %d ms", most.Milliseconds()),
		met:    l.P99 <= most,
	}
}

// barrierBytes shows whether a barrier's bytes follow the sessions that changed, and not the open sessions.
func (r *Results) barrierBytes() (open, changed measure) {
	const title = "Bytes to Redis at a barrier, with "
	open = measure{title: title + "a hundred times the open sessions", target: "at most 2 ×"}
	changed = measure{title: title + "ten times the changed sessions", target: "5 × or more"}
	b := r.Barriers
	if b == nil {
		return open, changed
	}

	openGrowth := float64(b.Many.Bytes) / float64(b.Few.Bytes)
	open.measured = fmt.Sprintf("%.2f ×: %s, against %s", openGrowth, b.Many, b.Few)
	open.met = openGrowth <= 2

	changedGrowth := float64(b.Busy.Bytes) / float64(b.Many.Bytes)
	changed.measured = fmt.Sprintf("%.2f ×: %s", changedGrowth, b.Busy)
	changed.met = changedGrowth >= 5
	return open, changed
}

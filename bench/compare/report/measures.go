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
	for _, m := range slices.Concat(r.againstPeers(), r.againstOther(), r.otherMeasures()) {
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

// againstPeers returns the measures that the manual's main table holds too.
func (r *Results) againstPeers() []measure {
	lead := func(w Workload, peer Engine, least float64) measure {
		title := r.title(w) + ", against " + engineTitles[peer]
		return atLeast(least, title, cpu, r.best(w, peer), r.ours(w))
	}
	byHand := r.best(Shuffled, FlinkProcess)
	return []measure{
		lead(Shuffled, Flink, 8),
		lead(Shuffled, FlinkProcess, 4.4),
		lead(Direct, Flink, 11),
		lead(Direct, FlinkProcess, 6),
		lead(Rich, FlinkProcess, 3),
		lead(TopN, FlinkProcess, 3),
		atLeast(3, "Shuffled, against Flink by hand, with the broker's CPU", cpuWithBroker, byHand, r.ours(Shuffled)),
		atMost(0.4, "Wall time, shuffled, against Flink by hand", wall, r.ours(Shuffled), byHand),
		r.peakMemory(),
	}
}

func (r *Results) ours(w Workload) Summary { return r.best(w, Sessionizer) }

// otherMeasures returns the measures of live input, cost, formats, memory, scaling and barriers.
func (r *Results) otherMeasures() []measure {
	const eachEvent = "CPU for each event, "
	busy, idle := r.liveCPU()
	open, changed := r.barrierBytes()
	return []measure{
		busy,
		idle,
		r.latency("From the event that closes a session to its committed result, shuffled, p99", Shuffled, 2),
		r.latency("The same latency, direct", Direct, 1),
		atMost(2.5, "CPU against a consumer that only reads", cpu, r.ours(Direct), r.best(Direct, Reader)),
		atMost(1.3, eachEvent+"with ten times the events", cpu, r.ours(Direct), r.ours(Short)),
		atMost(1.3, eachEvent+"ten million open sessions against one million", cpu, r.ours(TenMillion), r.ours(Million)),
		atMost(1, eachEvent+"Avro against JSON", cpu, r.ours(Avro), r.ours(JSON)),
		atMost(1, eachEvent+"Protobuf against JSON", cpu, r.ours(Protobuf), r.ours(JSON)),
		atMost(2, eachEvent+"with a WebAssembly function against without", cpu, r.ours(Function), r.ours(JSON)),
		r.memoryAgainstPeers(),
		r.secondCore(),
		open,
		changed,
	}
}

// againstOther returns a measure for each workload that another binary has run, which must be no faster.
func (r *Results) againstOther() (measures []measure) {
	for _, w := range workloads {
		if other := r.best(w, Other); other.Outcome != "" {
			measures = append(measures, atLeast(1, r.title(w)+", against the other binary", cpu, other, r.ours(w)))
		}
	}
	return measures
}

// atLeast sets a floor for a's cost as a multiple of b's.
func atLeast(least float64, title string, of cost, a, b Summary) measure {
	m := measure{title: title, target: fmt.Sprintf("%g × or more", least)}
	if x, ok := ratio(of, a, b); ok {
		m.measured = fmt.Sprintf("%.2f ×", x)
		m.met = x >= least
	}
	return m
}

// atMost sets a ceiling for a's cost as a multiple of b's.
func atMost(most float64, title string, of cost, a, b Summary) measure {
	m := measure{title: title, target: fmt.Sprintf("at most %g ×", most)}
	if x, ok := ratio(of, a, b); ok {
		m.measured = fmt.Sprintf("%.2f ×", x)
		m.met = x <= most
	}
	return m
}

func (r *Results) peakMemory() measure {
	const most = 180e6
	m := measure{title: "Peak resident memory, a million open sessions", target: "at most " + megabytes(most)}
	if ours := r.ours(Million); ours.Outcome == Finished {
		m.measured = megabytes(ours.PeakBytes)
		m.met = ours.PeakBytes <= most
	}
	return m
}

// liveCPU holds the service to its targets. Redis takes some CPU with no client at all, so its part stands beside.
func (r *Results) liveCPU() (busy, idle measure) {
	var measured LiveCPU
	if r.LiveCPU != nil {
		measured = *r.LiveCPU
	}
	load := func(title string, l CPULoad, most time.Duration) measure {
		m := measure{title: title, target: fmt.Sprintf("at most %d ms", most.Milliseconds())}
		if r.LiveCPU != nil {
			m.measured = fmt.Sprintf("%.1f ms, and Redis %.1f ms", 1000*l.Service.Seconds(), 1000*l.Redis.Seconds())
			m.met = l.Service <= most
		}
		return m
	}
	busy = load("CPU in each second, shuffled, at 1,000 events a second", measured.Busy, 13*time.Millisecond)
	idle = load("CPU in each second, shuffled, when idle", measured.Idle, 3*time.Millisecond)
	return busy, idle
}

func (r *Results) memoryAgainstPeers() measure {
	m := measure{title: "Memory for a million open sessions, against the leanest peer's", target: "at most 0.2 ×"}
	ours := r.ours(Million)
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
func (r *Results) leanestPeer() (leanest Summary, found bool) {
	for _, peer := range Peers {
		for _, run := range r.summaries(Million, peer) {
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

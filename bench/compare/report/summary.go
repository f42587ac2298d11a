package report

import (
	"slices"
	"time"
)

// Spread is what one measure came to over the rounds.
type Spread struct{ Least, Median, Most time.Duration }

func spreadOf(rounds []Run, measure func(Run) time.Duration) Spread {
	var all []time.Duration
	for _, run := range rounds {
		all = append(all, measure(run))
	}
	slices.Sort(all)
	n := len(all)
	return Spread{Least: all[0], Median: (all[(n-1)/2] + all[n/2]) / 2, Most: all[n-1]}
}

// Summary is all rounds of an engine on a workload. Each measure has a median of its own.
type Summary struct {
	Key
	// Outcome is empty if there is no round, and Finished only if every round has finished. Only then are there times.
	Outcome Outcome
	Note    string
	Events  int
	Rounds  int

	CPU        Spread
	BrokerCPU  Spread
	WithBroker Spread // the engine's CPU and the broker's together
	Wall       Spread

	// These are the highest among the rounds.
	PeakBytes  int64
	RedisBytes int64
}

// Summary sums up the rounds with a key.
func (r *Results) Summary(key Key) Summary {
	rounds := slices.DeleteFunc(slices.Clone(r.Runs), func(run Run) bool { return run.Key != key })
	s := Summary{Key: key, Rounds: len(rounds)}
	for _, run := range rounds {
		s.Outcome = run.Outcome
		s.Note = run.Note
		s.Events = run.Events
		s.PeakBytes = max(s.PeakBytes, run.PeakBytes)
		s.RedisBytes = max(s.RedisBytes, run.RedisBytes)
		if run.Outcome != Finished {
			break
		}
	}
	if s.Outcome != Finished {
		return s
	}

	s.CPU = spreadOf(rounds, func(run Run) time.Duration { return run.CPU })
	s.BrokerCPU = spreadOf(rounds, func(run Run) time.Duration { return run.BrokerCPU })
	s.WithBroker = spreadOf(rounds, func(run Run) time.Duration { return run.CPU + run.BrokerCPU })
	s.Wall = spreadOf(rounds, func(run Run) time.Duration { return run.Wall })
	return s
}

// rate returns the events for each second of a time.
func rate(events int, d time.Duration) float64 { return float64(events) / d.Seconds() }

// rate returns the events for each CPU-second.
func (s Summary) rate() float64 { return rate(s.Events, s.CPU.Median) }

// summaries returns a summary for each store with which an engine has run a workload.
func (r *Results) summaries(workload Workload, engine Engine) (all []Summary) {
	for _, store := range []Store{"", Heap, RocksDB} {
		if s := r.Summary(Key{Workload: workload, Engine: engine, Store: store}); s.Outcome != "" {
			all = append(all, s)
		}
	}
	return all
}

// best returns the summary that counts for an engine: the fastest that finished, or else the first.
func (r *Results) best(workload Workload, engine Engine) (best Summary) {
	for _, s := range r.summaries(workload, engine) {
		if best.Outcome == "" || s.beats(best) {
			best = s
		}
	}
	return best
}

func (s Summary) beats(other Summary) bool {
	if s.Outcome != Finished {
		return false
	}
	return other.Outcome != Finished || s.CPU.Median < other.CPU.Median
}

// cost chooses one of a summary's medians. It returns 0 if that was not measured.
type cost func(Summary) time.Duration

func cpu(s Summary) time.Duration  { return s.CPU.Median }
func wall(s Summary) time.Duration { return s.Wall.Median }

func cpuWithBroker(s Summary) time.Duration {
	if s.BrokerCPU.Median == 0 {
		return 0
	}
	return s.WithBroker.Median
}

// ratio returns a's cost for each event over b's, and whether both were measured.
func ratio(of cost, a, b Summary) (float64, bool) {
	return rate(b.Events, of(b)) / rate(a.Events, of(a)), of(a) > 0 && of(b) > 0
}

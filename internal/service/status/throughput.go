package status

import "time"

const (
	historySteps = 120
	rateSteps    = 10
)

// throughput has what was committed in each recent step of time. A commit's counts are
// spread over the time in which they gathered, so that steady traffic gives a level line.
type throughput struct {
	step    time.Duration
	buckets [2 * historySteps]bucket // by step, in a ring
}

type bucket struct {
	step             int64 // since the epoch
	records, results float64
}

func newThroughput(commitInterval time.Duration) throughput {
	return throughput{step: max(time.Second, commitInterval)}
}

func (t *throughput) stepOf(at time.Time) int64 { return at.UnixNano() / int64(t.step) }

func (t *throughput) at(step int64) *bucket {
	const size = int64(len(t.buckets))
	b := &t.buckets[(step%size+size)%size]
	if b.step != step {
		*b = bucket{step: step}
	}
	return b
}

// add takes what gathered in [from, to], which is not empty.
func (t *throughput) add(from, to time.Time, records, results int64) {
	begin := from.UnixNano()
	end := to.UnixNano()
	for step := max(t.stepOf(from), t.stepOf(to)-historySteps); step <= t.stepOf(to); step++ {
		share := float64(min(end, (step+1)*int64(t.step))-max(begin, step*int64(t.step))) / float64(end-begin)
		b := t.at(step)
		b.records = b.records + share*float64(records)
		b.results = b.results + share*float64(results)
	}
}

type throughputReport struct {
	rates
	History []sample `json:"history"`
}

type rates struct {
	Records float64 `json:"records_per_second"`
	Results float64 `json:"results_per_second"`
}

type sample struct {
	Time Instant `json:"time"`
	rates
}

// report leaves out the last steps, to which the next commit may yet add.
func (t *throughput) report(started, now time.Time) throughputReport {
	r := throughputReport{History: []sample{}}
	last := t.stepOf(now) - 2
	first := max(t.stepOf(started), last-historySteps+1)
	for step := first; step <= last; step++ {
		b := t.at(step)
		s := sample{At(time.Unix(0, step*int64(t.step))), rates{b.records / t.step.Seconds(), b.results / t.step.Seconds()}}
		r.History = append(r.History, s)
		if step > last-rateSteps {
			steps := float64(min(rateSteps, last-first+1))
			r.Records = r.Records + s.Records/steps
			r.Results = r.Results + s.Results/steps
		}
	}
	return r
}

package status

import "time"

const (
	historySteps = 120 // in the chart
	rateSteps    = 10  // over which the current rates are averaged
	// openSteps is how many of the latest steps the next commit may still add to.
	openSteps = 2
)

// throughput has what was committed in each recent step of time. A commit's counts are
// spread over the time in which they gathered, so that steady traffic gives a level line.
type throughput struct {
	step    time.Duration
	buckets [2 * historySteps]bucket // a ring, indexed by the number of the step
}

type bucket struct {
	step             int64 // the number of steps since 1970
	records, results float64
}

func newThroughput(commitInterval time.Duration) throughput {
	return throughput{step: max(time.Second, commitInterval)}
}

func (t *throughput) stepOf(at time.Time) int64 { return at.UnixNano() / int64(t.step) }

// startOf returns the start of a step in Unix nanoseconds.
func (t *throughput) startOf(step int64) int64 { return step * int64(t.step) }

// bucketOf returns a step's bucket, and empties it if it held another step.
func (t *throughput) bucketOf(step int64) *bucket {
	const size = int64(len(t.buckets))
	b := &t.buckets[(step%size+size)%size]
	if b.step != step {
		*b = bucket{step: step}
	}
	return b
}

// add spreads counts over the time [from, to], which must not be empty.
func (t *throughput) add(from, to time.Time, records, results int64) {
	start := from.UnixNano()
	end := to.UnixNano()
	last := t.stepOf(to)
	first := max(t.stepOf(from), last-historySteps)

	for step := first; step <= last; step++ {
		overlap := min(end, t.startOf(step+1)) - max(start, t.startOf(step))
		share := float64(overlap) / float64(end-start)
		b := t.bucketOf(step)
		b.records += share * float64(records)
		b.results += share * float64(results)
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

// report returns the complete steps since the replica started, oldest first.
func (t *throughput) report(started, now time.Time) throughputReport {
	r := throughputReport{History: []sample{}}
	last := t.stepOf(now) - openSteps
	first := max(t.stepOf(started), last-historySteps+1)
	for step := first; step <= last; step++ {
		b := t.bucketOf(step)
		r.History = append(r.History, sample{
			Time: At(time.Unix(0, t.startOf(step))),
			rates: rates{
				Records: b.records / t.step.Seconds(),
				Results: b.results / t.step.Seconds(),
			},
		})
	}

	latest := r.History[max(0, len(r.History)-rateSteps):]
	for _, s := range latest {
		r.Records += s.Records / float64(len(latest))
		r.Results += s.Results / float64(len(latest))
	}
	return r
}

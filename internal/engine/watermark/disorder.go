package watermark

import (
	"slices"
)

// A histogram's buckets cover the lengths from MinDelay to MaxDelay. Each bound is a fifth above the bound before.
const buckets = 23

// bounds has the inclusive upper bound of each bucket. Stored histograms depend on it.
var bounds = func() (bounds [buckets]int64) {
	bound := int64(MinDelay)
	for i := range bounds {
		bound += bound / 5
		bounds[i] = min(bound, MaxDelay)
	}
	return bounds
}()

const (
	// The delay may miss one in so many of the recent events. That is half of the one in a thousand that is
	// promised, which leaves room for the events by which a rise in disorder is learnt.
	eventsPerMiss = 2000

	// The recent events are those of the current period and of the period before. A period ends once it has
	// periodEvents, and the front has moved by periodSpan.
	periodEvents = 4096
	periodSpan   = 3 * MaxDelay
)

// histogram counts one period's events by how far they were behind the front.
type histogram struct {
	events int64          // all, also those within MinDelay, which have no bucket
	behind [buckets]int64 // by bucket
}

// disorder finds the delay that a partition's recent events need.
type disorder struct {
	current, previous histogram
	periodStart       int64 // the front when the current period began, or None
	delay             int64
}

func newDisorder() disorder { return disorder{periodStart: None, delay: MinDelay} }

// noteBehind notes that events were behind the front by at most MaxDelay. The caller counts those events.
func (d *disorder) noteBehind(length, events int64) {
	if length > MinDelay {
		d.addToBucket(length, events)
	}
}

func (d *disorder) addToBucket(length, events int64) {
	bucket, _ := slices.BinarySearch(bounds[:], length)
	d.current.behind[bucket] += events
	if delayFor(bucket) > d.delay {
		d.setDelay()
	}
}

// review ends the period if it is over, and lets the delay fall.
func (d *disorder) review(front int64) {
	if d.periodStart == None {
		d.periodStart = front
	}
	if d.current.events >= periodEvents && front-d.periodStart >= periodSpan {
		d.previous = d.current
		d.current = histogram{}
		d.periodStart = front
	}
	if d.delay > MinDelay {
		d.setDelay()
	}
}

func (d *disorder) setDelay() {
	misses := (d.current.events + d.previous.events) / eventsPerMiss
	for bucket := buckets - 1; bucket >= 0; bucket-- {
		misses -= d.current.behind[bucket] + d.previous.behind[bucket]
		if misses < 0 {
			d.delay = delayFor(bucket)
			return
		}
	}
	d.delay = MinDelay
}

// delayFor returns the delay for a bucket's events. It covers the next bucket too, since the events so far are
// only a sample.
func delayFor(bucket int) int64 { return bounds[min(bucket+1, buckets-1)] }

package profile

import (
	"fmt"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/engine/watermark"
)

// order measures how far events are out of order, as they come in the input. Each file is judged by itself, as a
// partition of a topic is.
type order struct {
	events      int64
	first, last int64 // the lowest time and the highest

	// lags has, for each event that is behind an earlier one of its file, that distance less a microsecond. So the edge
	// that ends a bucket is a delay which covers the bucket.
	lags    histogram
	longest int64
	// longestAcrossFiles is longest for the files as one stream.
	longestAcrossFiles int64
	// rises and falls count the events that are after and before the previous one. keyRuns counts those whose key is
	// not the previous one's.
	rises, falls, keyRuns int64

	highest, highestAcrossFiles int64 // of the times that move a watermark
	// These describe the previous event, if the current file has had one.
	hasPrevious  bool
	previousTime int64
	previousKey  uint64
}

func newOrder() order {
	return order{first: timetext.Latest, last: timetext.Earliest, highestAcrossFiles: timetext.Earliest}
}

func (o *order) beginFile() {
	o.hasPrevious = false
	o.highest = timetext.Earliest
}

// pass takes the time of any event, since one that WHERE removes still moves the watermark.
func (o *order) pass(at int64) {
	o.highest = max(o.highest, at)
	o.highestAcrossFiles = max(o.highestAcrossFiles, at)
}

// add measures an event that has a key, after pass has taken its time.
func (o *order) add(key uint64, at int64) {
	if at < o.highest {
		o.lags.add(o.highest - at - 1)
		o.longest = max(o.longest, o.highest-at)
	}
	if o.hasPrevious && at > o.previousTime {
		o.rises++
	}
	if o.hasPrevious && at < o.previousTime {
		o.falls++
	}
	if o.events == 0 || key != o.previousKey {
		o.keyRuns++
	}

	o.events++
	o.first = min(o.first, at)
	o.last = max(o.last, at)
	o.longestAcrossFiles = max(o.longestAcrossFiles, o.highestAcrossFiles-at)
	o.hasPrevious = true
	o.previousTime = at
	o.previousKey = key
}

// describe says in what order the events of so many keys are, and what follows for a stream.
func (o *order) describe(keys int64) string {
	const isNoStream = " replay sorts files by time, so that does no harm. " +
		"It says nothing of the WATERMARK_DELAY that a stream of these events needs."
	behind := o.lags.total()
	isBeyondDelay := o.longest > watermark.MaxDelay
	isMostlyBehind := 2*behind > o.events

	switch {
	case behind == 0 && o.longestAcrossFiles > 0:
		return "Each file is in order of time. Leave WATERMARK_DELAY unset."
	case behind == 0:
		return "The events are in order of time. Leave WATERMARK_DELAY unset."
	case o.falls > 1 && o.falls >= 20*o.rises:
		return "The events are sorted backwards, the newest first." + isNoStream
	case o.keyRuns <= keys+keys/20 && o.events >= 2*o.keyRuns && keys > 1:
		return "The events are sorted by key, and not by time." + isNoStream
	case isBeyondDelay && behind >= 20*o.falls:
		return fmt.Sprintf("The events run forwards, but for %s back, of up to %s. Exports may have been joined or "+
			"sorted by another field, or a clock may be far ahead.", counted(o.falls, "jump"), delayText(o.longest)) +
			isNoStream
	case isBeyondDelay && isMostlyBehind && o.lagCovering(0.5) > (o.last-o.first)/4:
		return "The events are in no order of time." + isNoStream
	}
	return o.describeDisorder()
}

// describeDisorder is describe for events that are roughly in order, as those of a stream are.
func (o *order) describeDisorder() string {
	share := percent(float64(o.lags.total()) / float64(o.events))
	longest := delayText(o.longest)
	text := fmt.Sprintf("%s of the events are behind an earlier one, by up to %s. ", share, longest)
	if o.longest <= watermark.MaxDelay {
		return text + "In a stream, WATERMARK_DELAY=" + longest + " takes them all. " +
			"If it is unset, the delay adapts by itself, up to 5m."
	}

	text += "In a stream, WATERMARK_DELAY=" + longest + " takes them all, and every result waits that long."
	most := o.lagCovering(0.99)
	if most <= watermark.MaxDelay {
		return text + " If it is unset, the delay adapts by itself up to 5m, which takes 99%. " +
			"ALLOWED_LATENESS=" + longest + " then lets the rest correct their sessions."
	}
	if most < o.longest {
		text += " WATERMARK_DELAY=" + delayText(most) + " takes 99%."
	}
	return text
}

// lagCovering returns a delay that covers a share of all the events.
func (o *order) lagCovering(share float64) int64 {
	lags := o.lags
	lags[0] += o.events - lags.total()
	bucket := lags.covering(share)
	if bucket == len(edges) {
		return o.longest
	}
	return min(edges[bucket], o.longest)
}

// delayText writes a length in microseconds as a setting, rounded up to a second, or to a minute if it is over an hour.
func delayText(length int64) string {
	length = min(length, timetext.LongestDuration.Microseconds())
	unit := int64(timetext.Second)
	if length > timetext.Hour {
		unit = timetext.Minute
	}
	return durationText((length + unit - 1) / unit * unit)
}

func durationText(micros int64) string {
	return timetext.FormatDuration(time.Duration(micros) * time.Microsecond)
}

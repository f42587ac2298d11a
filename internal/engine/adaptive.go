package engine

import (
	"github.com/cespare/xxhash/v2"

	"github.com/sessionizer/sessionizer/internal/engine/watermark"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// The functions here show the events of the current batch to the generator of an adaptive delay.

// observe shows the generator one event that has a time.
func (w *Worker) observe(generator *watermark.Generator, row int) {
	t := w.first.batch.Times[row]
	reach := w.times.reach[row]
	if t == reach && generator.ObserveUsual(t) {
		return
	}

	isAheadOfClock := reach == w.times.maxReach && t-reach > watermark.MinDelay
	isAheadOfKafka := t-reach > w.job.MaxFuture.Microseconds()
	if isAheadOfClock || isAheadOfKafka {
		generator.ObserveDoubtful(min(t, w.times.maxReach), w.deviceOf(row))
	} else if !generator.ObserveUsual(reach) {
		generator.Observe(reach, w.deviceOf(row))
	}
}

// deviceOf hashes an event's keys. Stored generators depend on the hash.
func (w *Worker) deviceOf(row int) (device watermark.Device) {
	keys := w.first.batch.Keys
	if len(w.first.keyParts) > 0 && !keys.IsOversized(row) && !keys.IsBlank(row) {
		device.QueryKey = uint32(xxhash.Sum64String(keys.EncodedKey(row))) | 1
	}
	if key := w.splitter.last.events[row].Key; len(key) > 0 {
		device.RecordKey = uint32(xxhash.Sum64(key)) | 1
	}
	return device
}

// observeEvents has a generator observe the batch's first events as listEvents did, before the operator refused
// any of them.
func (w *Worker) observeEvents(generator *watermark.Generator, events int) {
	listed := w.first.batch.Rows
	for row, outcome := range w.first.outcomes.byRow[:events] {
		wasListed := len(listed) > 0 && int(listed[0]) == row
		if wasListed {
			listed = listed[1:]
		}
		if wasListed || outcome.onlyMovesTime() && w.isTimed(row) {
			w.observe(generator, row)
		}
	}
}

// NewestTime returns the highest time among the sound events of the last batch of records, as far as each may
// move the watermark, or operator.NoWatermark.
func (w *Worker) NewestTime() int64 {
	newest := int64(operator.NoWatermark)
	for row, outcome := range w.first.outcomes.byRow {
		if outcome != Bad {
			newest = max(newest, w.times.reach[row])
		}
	}
	return newest
}

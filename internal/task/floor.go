package task

import (
	"encoding/base64"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Floor is a time that some sources have reached, stated in the commit of one source for them all. It saves
// each idle source a commit of its own. A Floor stays true whoever runs those sources later.
//
// After a crash, such a source starts from its own commit, and so may be behind what the receivers were told.
// The receivers could then find a row late that does not carry its record. So an idle source commits a lease:
// a watermark that no Floor takes it beyond. Once restored, it sends the record with every row before its lease.
type Floor struct {
	exchange.Time
	// Sources has a bit for each source's number, the lowest first, in base64.
	Sources string `json:"sources"`
}

const (
	// leaseLength is how far a lease is ahead of its source. Live time does not get so far within MaxDeferral.
	leaseLength = 2 * MaxDeferral
	// maxFloorSources keeps a Floor well within the 4 KiB that brokers allow for an offset's metadata.
	maxFloorSources = 8192
)

// onlyRoutes reports whether the task is a source that runs no stage.
func (t *Task) onlyRoutes() bool { return t.state == nil }

// fitsFloor reports whether a Floor may state the time of a source that only routes.
func (t *Task) fitsFloor() bool {
	return t.senderNumber < maxFloorSources && t.Time().Watermark <= t.lease
}

// renewLease chooses the lease that a source is about to commit.
func (t *Task) renewLease() {
	watermark := t.Time().Watermark
	t.lease = operator.NoWatermark
	if t.idle {
		t.lease = operator.Shift(watermark, int64(leaseLength/time.Microsecond))
	}
	if inherited := t.sender.CarriesBefore(); inherited > watermark {
		t.lease = max(t.lease, inherited)
	}
}

// raiseFloor has the replica's first task state the time of the sources that defer their commits, if events have
// moved that time or a receiver is waiting for it. Any other task lets go of a Floor that it has stated before.
func (s *Set) raiseFloor() {
	var (
		carrier  *Task
		deferred []*Task
		reached  = endOfTime
		told     = endOfTime
	)
	for _, t := range s.tasks {
		if !t.onlyRoutes() {
			continue
		}
		if carrier == nil {
			carrier = t
		} else if t.changed {
			t.floor = Floor{}
		}
		if t.drifted && !t.changed {
			deferred = append(deferred, t)
			reached = reached.Min(t.Time())
			told = told.Min(t.told)
		}
	}
	if reached == told {
		return
	}

	eventsMoved := reached.EventWatermark > told.EventWatermark
	if !eventsMoved && !carrier.changed && reached.Watermark < s.group.dueAfter(0) {
		return
	}
	carrier.floor = newFloor(reached, deferred)
	carrier.changed = true
	for _, t := range deferred {
		t.told = reached
	}
}

// FlooredWatermark returns the watermark of the input with an index, as far as the group's Floors show it. That may
// be above the source's own commit. It is operator.NoWatermark for any other task.
func (s *Set) FlooredWatermark(number int) int64 {
	layout := &s.config.Layout
	if !layout.onlyRoutes(0) || number >= len(layout.Inputs) {
		return operator.NoWatermark
	}
	return s.group.tiers[0].told[number].Watermark
}

func newFloor(reached exchange.Time, sources []*Task) Floor {
	var bits []byte
	for _, t := range sources {
		for len(bits) <= t.senderNumber/8 {
			bits = append(bits, 0)
		}
		bits[t.senderNumber/8] |= 1 << (t.senderNumber % 8)
	}
	return Floor{Time: reached, Sources: base64.RawStdEncoding.EncodeToString(bits)}
}

// raiseToFloors raises the times of the layout's inputs to the Floors that their commits state.
func raiseToFloors(times []exchange.Time, layout *Layout, commits Commits) {
	sources := layout.Sources()
	floored := slices.Repeat([]exchange.Time{exchange.NoTime}, len(sources))
	for _, partition := range layout.Inputs {
		commits[partition].Floor.raise(floored)
	}

	input := 0
	for number, partition := range sources {
		if input < len(times) && partition == layout.Inputs[input] {
			times[input] = times[input].Max(floored[number])
			input++
		}
	}
}

// raise raises the times of the Floor's sources. The times go by the sources' numbers.
func (f Floor) raise(times []exchange.Time) {
	bits, _ := base64.RawStdEncoding.DecodeString(f.Sources) // a source that cannot be read only holds time back
	for number := range min(8*len(bits), len(times)) {
		if bits[number/8]&(1<<(number%8)) != 0 {
			times[number] = times[number].Max(f.Time)
		}
	}
}

// Package oracle computes the batch answer to a few queries, and judges the service's
// results, panes and dead letters by it. It shares no code with the product.
//
// Give an Input every committed record, each partition's in order. Then give its
// Answer every result and dead letter, and ask the Answer for its Verdict.
//
// All times inside the package are in epoch microseconds.
package oracle

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"
)

const (
	// Gap is the gap of the queries' sessions.
	Gap = 4 * time.Second
	// Delay is the watermark's delay, where one is set.
	Delay = time.Second
	// Far is the distance beyond which no watermark is in doubt. An event that far before Epoch is late, and an
	// event that far ahead of its partition comes from a device with a fast clock.
	Far = 30 * time.Minute

	// leastAdaptiveDelay is the delay from which an unset WATERMARK_DELAY starts.
	leastAdaptiveDelay = 5 * time.Second
)

// Epoch is the time at which the input begins. Every partition must have a watermark before an event Far
// earlier is written. Then that event is late however the partitions interleave.
var Epoch = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// Spec is what the oracle must know of a job.
type Spec struct {
	Query    Query
	Lateness time.Duration
	// Modelled says that the job has no shuffle, the delay Delay, and no idle partition. Then each
	// partition's records alone decide which events are late and which panes come out.
	Modelled bool
	// Disorder is for a job that is not modelled. The job must accept every event that is at most that far
	// behind the highest time in its partition.
	Disorder time.Duration
}

// Position is a record's place in the input.
type Position struct {
	Partition int32
	Offset    int64
}

type event struct {
	user  int64
	cents int64
	time  int64
	id    int64
	at    Position

	erases bool // whether the event meets ForgetWhen
}

// compareEvents orders events by time, and ties by their place in the input.
func compareEvents(a, b event) int {
	return cmp.Or(
		cmp.Compare(a.time, b.time),
		cmp.Compare(a.at.Partition, b.at.Partition),
		cmp.Compare(a.at.Offset, b.at.Offset),
	)
}

// Letter is a record that the service must reject.
type Letter struct{ Key, Value, Reason string }

// Input collects the input.
type Input struct {
	spec    Spec
	events  []event // those that are accepted
	letters checklist[Position, Letter]
	highest map[int32]int64 // each partition's highest event time so far, apart from fast clocks
	model   *model          // nil unless the job is modelled
	sights  Sights
}

// NewInput returns an empty Input.
func NewInput(spec Spec) *Input {
	in := &Input{spec: spec, highest: map[int32]int64{}, sights: Sights{}}
	if spec.Modelled {
		in.model = newModel(spec)
	}
	return in
}

// Add takes a record. It fails for a record whose outcome would depend on timing, or that the manual leaves open.
func (in *Input) Add(at Position, key, value []byte) error {
	if value == nil {
		return nil // A tombstone gives nothing.
	}
	e, reason := decode(at, value)
	if e.erases {
		return ambiguous(at, in.erase(e))
	}
	if reason == "" {
		accepted, err := in.admit(e)
		if err != nil {
			return ambiguous(at, err)
		}
		if accepted {
			in.events = append(in.events, e)
			return nil
		}
		reason = "late"
	}
	in.letters.expect(at, Letter{Key: string(key), Value: string(value), Reason: reason})
	return nil
}

// ambiguous says of which event an error speaks. It returns nil for nil.
func ambiguous(at Position, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the input has no single answer: the event at %+v %w", at, err)
}

// decode returns a record's event, or else the reason why the record is bad.
func decode(at Position, value []byte) (e event, reason string) {
	var fields struct {
		User   *int64 `json:"user"`
		Millis *int64 `json:"ts"`
		ID     int64  `json:"id"`
		Cents  int64  `json:"cents"`
		Forget bool   `json:"forget"`
	}
	switch err := json.Unmarshal(value, &fields); {
	case err != nil && !json.Valid(value):
		return event{}, "invalid_json"
	case err != nil:
		return event{}, "not_an_object"
	case fields.Millis == nil:
		return event{}, "bad_time"
	case fields.User == nil:
		return event{}, "null_key"
	}
	return event{
		user:  *fields.User,
		cents: fields.Cents,
		time:  time.UnixMilli(*fields.Millis).UnixMicro(),
		id:    fields.ID,
		at:    at,

		erases: fields.Forget,
	}, ""
}

// admit reports whether an event is accepted.
func (in *Input) admit(e event) (bool, error) {
	if e.time <= Epoch.Add(-Far).UnixMicro() {
		return false, nil
	}
	if in.model != nil {
		accepted, err := in.model.add(e)
		if !accepted {
			in.sights[LateStraggler]++
		}
		return accepted, err
	}

	highest := max(in.highest[e.at.Partition], Epoch.UnixMicro())
	behind := time.Duration(highest-e.time) * time.Microsecond
	switch {
	case behind > in.spec.Disorder:
		return false, fmt.Errorf("is %v behind, so it is neither surely accepted nor surely late", behind)
	case behind <= -Far:
		in.sights[FarAhead]++
		return true, nil
	case behind >= leastAdaptiveDelay+Gap:
		in.sights[BeyondLeastDelay]++
	}
	in.highest[e.at.Partition] = max(highest, e.time)
	return true, nil
}

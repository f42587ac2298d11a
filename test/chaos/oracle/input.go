// Package oracle computes the batch answer to Query, and judges the service's
// results and dead letters by it. It shares no code with the product.
//
// Give an Input every committed record, each partition's in order. Then give its
// Answer every result and dead letter.
package oracle

import (
	"encoding/json"
	"fmt"
	"time"
)

// Query is what the oracle answers, with ts as the event time in epoch milliseconds.
const Query = "SELECT user, count(*) AS events, sum(cents) AS cents, " +
	"first(id) AS first_id, last(id) AS last_id, array_agg(id) AS ids " +
	"FROM events GROUP BY user, SESSION('4s')"

// Gap is the gap of Query's sessions, and Delay is the watermark's delay.
const (
	Gap   = 4 * time.Second
	Delay = time.Second
)

// Epoch is the earliest time of an event that is not late. Every watermark must
// have reached it before an event more than Gap earlier is written. Then that
// event is late however the partitions interleave.
var Epoch = time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)

// Position is a record's place in the input.
type Position struct {
	Partition int32
	Offset    int64
}

type event struct {
	user   int32
	cents  int32
	millis int64 // the event time
	id     int64
	at     Position
}

// Letter is a record that the service must reject.
type Letter struct{ Key, Value, Reason string }

// Input collects the input.
type Input struct {
	events  []event
	letters map[Position]Letter
	highest map[int32]int64 // each partition's highest event time so far
}

// NewInput returns an empty Input.
func NewInput() *Input {
	return &Input{letters: map[Position]Letter{}, highest: map[int32]int64{}}
}

// Add takes a record. It fails for a record whose outcome would depend on timing.
func (in *Input) Add(at Position, key, value []byte) error {
	if value == nil {
		return nil // A tombstone gives nothing.
	}
	var fields struct {
		User   *int32 `json:"user"`
		Millis *int64 `json:"ts"`
		ID     int64  `json:"id"`
		Cents  int32  `json:"cents"`
	}
	watermark := max(in.highest[at.Partition]-Delay.Milliseconds(), Epoch.UnixMilli())

	var reason string
	switch err := json.Unmarshal(value, &fields); {
	case err != nil && !json.Valid(value):
		reason = "invalid_json"
	case err != nil:
		reason = "not_an_object"
	case fields.Millis == nil:
		reason = "bad_time"
	case fields.User == nil:
		reason = "null_key"
	case *fields.Millis <= Epoch.Add(-Gap).UnixMilli():
		reason = "late"
	case *fields.Millis < watermark:
		return fmt.Errorf("the input has no single answer: "+
			"the event at %+v is neither within the delay nor surely late", at)
	default:
		in.highest[at.Partition] = max(in.highest[at.Partition], *fields.Millis)
		in.events = append(in.events, event{
			user:   *fields.User,
			cents:  fields.Cents,
			millis: *fields.Millis,
			id:     fields.ID,
			at:     at,
		})
		return nil
	}
	in.letters[at] = Letter{Key: string(key), Value: string(value), Reason: reason}
	return nil
}

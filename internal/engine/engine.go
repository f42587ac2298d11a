package engine

import (
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
)

// Sink takes what a Worker yields. The arguments are valid only during the call.
type Sink interface {
	// Results takes a batch of output, which is not empty. Where one batch ends and the next begins means nothing.
	Results(*format.Results)
	// Reject takes a bad or late record of an input partition. For a row that a later stage refuses, the record
	// holds the row's columns, and its Offset is record.NoOffset.
	Reject(from record.Partition, record *record.Record, why record.Rejection)
	// Warn takes a warning about a record. For a row of a later stage, or a result, the record has only the
	// key's text and the time, and its Offset is record.NoOffset.
	Warn(from record.Partition, record *record.Record, warning record.Warning)
}

// Outcome is what became of an event. A record that holds no event has one Outcome too.
type Outcome uint8

// The outcomes.
const (
	Applied  Outcome = iota // the first stage took it
	Filtered                // WHERE removed it, or it is in no window
	Skipped                 // it is empty, a duplicate, or from before its key was erased
	Late
	Bad
	Erased // it meets FORGET_WHEN, and has erased its key

	outcomeCount

	// noElements stands for Skipped in an event that UNNEST has found empty, until FORGET_WHEN has seen the event.
	noElements
)

// onlyMovesTime reports whether an event is sound, so that its time counts, but gives the first stage no row.
func (o Outcome) onlyMovesTime() bool { return o == Filtered || o == Erased }

func (o Outcome) String() string {
	return [...]string{"applied", "filtered", "skipped", "late", "bad", "erased"}[o]
}

// Counts holds the number of events with each Outcome.
type Counts [outcomeCount]int64

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	for outcome, n := range other {
		c[outcome] += n
	}
}

// Total returns the number of events.
func (c *Counts) Total() int64 {
	var total int64
	for _, n := range c {
		total += n
	}
	return total
}

// Progress is what one call of Process did.
type Progress struct {
	// Records is how many records are finished. The caller offers the others again.
	Records int
	// Rows is how many rows went to a stage or to the shuffle.
	Rows   int
	Counts Counts
	// Failed is set under the policy Fail, if the next record is bad.
	Failed *record.Rejection
	// Waiting is set if the next record cannot be read until the schema registry has answered.
	Waiting *format.Pending
}

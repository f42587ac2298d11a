// Package engine runs a plan over the records of one partition: it decodes
// them, moves the watermark, feeds the operators and encodes the results.
//
// It does no I/O, and only the size of a batch depends on the clock. The service and replay drive it with records
// and the time of day, and take what it yields through a Sink. A State belongs
// to one partition. A Worker holds only buffers, and serves any State of its
// plan; neither is safe for concurrent use.
package engine

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// BadData says what becomes of a bad record. A late one is always a dead letter.
type BadData string

// The policies.
const (
	DeadLetter BadData = "dead-letter"
	Drop       BadData = "drop"
	Fail       BadData = "fail"
)

// Keeps reports whether a record that was rejected becomes a dead letter.
func (p BadData) Keeps(reason record.Reason) bool { return p != Drop || reason.IsLate() }

// Job is a plan, with the settings that bear on its results.
type Job struct {
	Plan           *plan.Plan
	Input          format.Input
	TimeFormat     timetext.Format // in TIME_ZONE
	WatermarkDelay time.Duration
	MaxFuture      time.Duration // 0 also turns the watermark's cap off
	BadData        BadData
	Lateness       time.Duration
	EarlyInterval  time.Duration // 0 for no early panes
	DedupWindow    time.Duration
	StateTTL       time.Duration
}

// Result is one row of output.
type Result struct {
	Key    []byte // the group key as text; nil for none
	Object []byte // JSON
	ID     format.ID
	Stamp  *format.Stamp // the times and the _id that the Object has
	format.Pane
	// Retraction means that HAVING has removed the pane, and the Object only says what it replaces.
	Retraction bool
}

// Sink takes what a Worker yields. The arguments are valid only during the call.
type Sink interface {
	Result(*Result)
	// Reject takes a bad or late record of an input partition, or a row that a
	// later stage refuses, whose Offset is format.NoOffset.
	Reject(from record.Partition, record *record.Record, why record.Rejection)
	// Warn takes a warning about a record. A row of a later stage, or a result, has only
	// a record with its key's text and its time, whose Offset is format.NoOffset.
	Warn(from record.Partition, record *record.Record, warning record.Warning)
}

// Outcome is what became of a record. Every record has exactly one, or one for each event that it holds.
type Outcome uint8

// The outcomes.
const (
	Applied Outcome = iota
	Filtered
	Skipped
	Late
	Bad
	outcomes
)

func (o Outcome) String() string {
	return [...]string{"applied", "filtered", "skipped", "late", "bad"}[o]
}

// Counts holds the number of records with each Outcome.
type Counts [outcomes]int64

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	for i, n := range other {
		c[i] += n
	}
}

// Total returns the number of records.
func (c *Counts) Total() (total int64) {
	for _, n := range c {
		total += n
	}
	return total
}

// Progress is what one call of Process did.
type Progress struct {
	// Records is how many were dealt with. The caller offers the others again.
	Records int
	Rows    int // that they gave, for a stage or the shuffle
	Counts  Counts
	// Failed is set under the policy Fail, if the next record is bad.
	Failed *record.Rejection
	// Waiting is set if the next record cannot be read until the schema registry has answered.
	Waiting *format.Pending
}

package notice

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/format/decode"
)

// fieldGrace is how long a field has to appear, from the first record of a stream.
const fieldGrace = 10 * time.Second

// FieldCheck warns, once in a run, of the fields that a query names and no record has had.
// The zero FieldCheck is ready for use by one goroutine.
type FieldCheck struct {
	firstRecord time.Time
	done        bool
}

// NoteRecord notes that records have come.
func (c *FieldCheck) NoteRecord(now time.Time) {
	if c.firstRecord.IsZero() {
		c.firstRecord = now
	}
}

// Due reports whether records have been coming for long enough to Run the check.
func (c *FieldCheck) Due(now time.Time) bool {
	return !c.done && !c.firstRecord.IsZero() && now.Sub(c.firstRecord) >= fieldGrace
}

// Run writes the warnings, unless it has done so before. It does nothing until a record has been decoded.
func (c *FieldCheck) Run(log *Log, seen ...*decode.SeenFields) {
	if c.done {
		return
	}
	missing, records := decode.MissingFields(seen...)
	log.MissingFields(missing, records)
	c.done = records > 0
}

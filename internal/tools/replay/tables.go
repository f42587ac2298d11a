package replay

import (
	"fmt"

	"github.com/dustin/go-humanize/english"

	"github.com/sessionizer/sessionizer/internal/engine"
)

// TableSummary says how a replay has used one of the query's tables.
type TableSummary struct {
	Name    string
	Rows    int
	Lookups int64 // the events that looked for a row
	Misses  int64 // those among them that found none
}

func (t TableSummary) String() string {
	rows := fmt.Sprintf("The table %s has %s", t.Name, english.Plural(t.Rows, "row", ""))
	if t.Misses == 0 {
		return fmt.Sprintf("%s, and a match for %d of %[2]d events.", rows, t.Lookups)
	}
	share := 100 * float64(t.Misses) / float64(t.Lookups)
	return fmt.Sprintf("%s, and no match for %d of %d events (%.1f%%).", rows, t.Misses, t.Lookups, share)
}

// summarizeTables describes the use of a job's tables since an earlier summary, which may be nil. A table counts
// every lookup in its life, those of a trial that was thrown away too.
func summarizeTables(job *engine.Job, earlier []TableSummary) (tables []TableSummary) {
	for i, t := range job.Plan.Tables {
		stats := t.Stats()
		summary := TableSummary{Name: t.Name, Rows: stats.Rows, Lookups: stats.Lookups, Misses: stats.Misses}
		if earlier != nil {
			summary.Lookups -= earlier[i].Lookups
			summary.Misses -= earlier[i].Misses
		}
		tables = append(tables, summary)
	}
	return tables
}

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
	// NullKeys counts the events that had no key to look for. They are not among the Lookups.
	NullKeys int64
}

func (t TableSummary) String() string {
	matches := fmt.Sprintf("a match for %d of %[1]d events", t.Lookups)
	if t.Misses > 0 {
		share := 100 * float64(t.Misses) / float64(t.Lookups)
		matches = fmt.Sprintf("no match for %d of %d events (%.1f%%)", t.Misses, t.Lookups, share)
	}
	if t.NullKeys > 0 && t.Lookups == 0 {
		matches = "no event had a key to look for"
	} else if t.NullKeys > 0 {
		matches += fmt.Sprintf("; %d more had no key to look for", t.NullKeys)
	}
	return fmt.Sprintf("The table %s has %s, and %s.", t.Name, english.Plural(t.Rows, "row", ""), matches)
}

// summarizeTables describes the use of a job's tables since an earlier summary, which may be nil. A table counts
// every lookup in its life, those of a trial that was thrown away too.
func summarizeTables(job *engine.Job, earlier []TableSummary) (tables []TableSummary) {
	for i, t := range job.Plan.Tables {
		stats := t.Stats()
		summary := TableSummary{
			Name:     t.Name,
			Rows:     stats.Rows,
			Lookups:  stats.Lookups,
			Misses:   stats.Misses,
			NullKeys: stats.NullKeys,
		}
		if earlier != nil {
			summary.Lookups -= earlier[i].Lookups
			summary.Misses -= earlier[i].Misses
			summary.NullKeys -= earlier[i].NullKeys
		}
		tables = append(tables, summary)
	}
	return tables
}

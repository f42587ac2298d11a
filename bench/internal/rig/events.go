// Package rig is what the benchmark and the comparison share: their events,
// their servers, and the measuring of a process.
package rig

import (
	"bufio"
	"errors"
	"fmt"
	"iter"
	"os"
	"time"

	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

// SessionQuery is the main workload.
const SessionQuery = "SELECT user_id, count(*) AS events, sum(cents) AS cents FROM clicks GROUP BY user_id, SESSION('30m')"

// Start is when the events begin.
var Start = time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)

// Clicks returns a stream with so many events in each gap of 30 minutes. A tenth as many
// visitors are on the site, and a tenth as many visits end, so about a fifth as many sessions are open.
func Clicks(eventsPerGap int) clickstream.Options {
	return clickstream.Options{
		Seed: 1, Visitors: eventsPerGap / 10, EventsPerVisit: 10,
		Start: Start, Step: 30 * time.Minute / time.Duration(eventsPerGap), Disorder: 2 * time.Second,
	}
}

// WriteLines writes a file through to the disk, and returns its size.
func WriteLines(path string, lines iter.Seq[[]byte]) (size int64, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriter(file)
	for line := range lines {
		n, _ := fmt.Fprintf(out, "%s\n", line)
		size += int64(n)
	}
	return size, errors.Join(out.Flush(), file.Sync(), file.Close())
}

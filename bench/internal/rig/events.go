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
const SessionQuery = "SELECT user_id, count(*) AS events, sum(cents) AS cents " +
	"FROM clicks GROUP BY user_id, SESSION('30m')"

// FunctionQuery is SessionQuery, with its key from a function of the tests' WebAssembly module.
const FunctionQuery = "SELECT echo(user_id) AS user_id, count(*) AS events, sum(cents) AS cents " +
	"FROM clicks GROUP BY user_id, SESSION('30m')"

// Start is when the events begin.
var Start = time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)

// Clicks returns the options of a stream with eventsPerGap events in each gap of 30 minutes. A tenth as
// many visitors are on the site, and a tenth as many visits end, so about a fifth as many sessions are open.
func Clicks(eventsPerGap int) clickstream.Options {
	return clickstream.Options{
		Seed:           1,
		Visitors:       eventsPerGap / 10,
		EventsPerVisit: 10,
		Start:          Start,
		Step:           30 * time.Minute / time.Duration(eventsPerGap),
		Disorder:       2 * time.Second,
	}
}

// WriteEvents writes events to a file as JSON Lines, and returns the file's size.
func WriteEvents(path string, events iter.Seq[clickstream.Event]) (size int64, err error) {
	err = WriteFile(path, func(out *bufio.Writer) error {
		for event := range events {
			n, err := fmt.Fprintf(out, "%s\n", event.Value)
			if err != nil {
				return err
			}
			size += int64(n)
		}
		return nil
	})
	return size, err
}

// WriteFile creates a file, and has write fill it. It syncs the file, so that no later measurement pays
// for the writing.
func WriteFile(path string, write func(*bufio.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriter(file)
	err = write(out)
	return errors.Join(err, out.Flush(), file.Sync(), file.Close())
}

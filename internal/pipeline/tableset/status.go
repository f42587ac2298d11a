package tableset

import (
	"cmp"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/sql/table"
)

// noticeableWait is how long events wait for a topic before that is worth a mention.
const noticeableWait = 2 * time.Second

// Status describes one file or topic to a person. If the query joins it by several keys, it covers all those tables.
type Status struct {
	Name     string
	IsFile   bool
	IsLoaded bool

	Rows, Bytes int
	// Changed is when a file was last read, or the timestamp of a topic's newest record. It is zero if there is none.
	Changed time.Time

	Lookups, Misses int64
	NullKeys        int64 // the events that had no key to look up
	BadRecords      int64

	// Problem says why the table is not up to date, and is empty if it is.
	Problem string
	// IsAwaited says that events wait because of the Problem. Otherwise they go on with the rows that the table has.
	IsAwaited bool
}

// Status describes the tables, in the query's order.
func (s *Set) Status() (all []Status) {
	if s == nil {
		return nil
	}
	for _, t := range s.pipe.Job.Plan.Tables {
		stats := t.Stats()
		at := slices.IndexFunc(all, func(other Status) bool { return other.Name == t.Name && other.IsFile == t.IsFile })
		if at < 0 {
			at = len(all)
			all = append(all, s.describe(t.Table, stats))
		}
		status := &all[at]
		status.Rows = max(status.Rows, stats.Rows)
		status.Bytes += stats.Bytes
		status.Lookups += stats.Lookups
		status.Misses += stats.Misses
		status.NullKeys += stats.NullKeys
	}
	return all
}

// describe gives all of a Status but its sums.
func (s *Set) describe(t *table.Table, stats table.Stats) Status {
	status := Status{Name: t.Name, IsFile: t.IsFile, IsLoaded: stats.Loaded}
	if t.IsFile {
		s.describeFile(&status)
		return status
	}

	followed := s.follower.Status(t.Name)
	status.BadRecords = followed.BadRecords
	if stats.Newest != record.NoTime {
		status.Changed = time.UnixMicro(stats.Newest)
	}
	if !stats.Loaded || time.Since(followed.BehindSince) >= noticeableWait {
		status.Problem = followed.Obstacle
	}
	status.IsAwaited = status.Problem != ""
	status.Problem = cmp.Or(status.Problem, followed.Unseen)
	return status
}

func (s *Set) describeFile(status *Status) {
	files := s.files.Load()
	if files == nil {
		return
	}
	for _, file := range files.Status() {
		if file.Name != status.Name {
			continue
		}
		status.Changed = file.ReadAt
		if file.Problem != nil {
			status.Problem = file.Problem.Error()
		}
	}
}

// Awaited names a topic that events have been waiting for, and says why. It returns "" if there is none.
func (s *Set) Awaited() string {
	for _, status := range s.Status() {
		if status.IsAwaited {
			return "the table " + status.Name + ": " + status.Problem
		}
	}
	return ""
}

package status

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

const (
	// The latest records are those of the last latestSpan that had any, and at least the last latestCount.
	latestSpan  = 10 * time.Second
	latestCount = 100

	// Rejects are worth a warning once they are half of the latest records. So are a tenth, unless those are very few.
	majorShare = 0.5
	minorShare = 0.1
	minorCount = 10
)

// rejectingReport says that many of the latest records, or of the latest results, were rejected.
type rejectingReport struct {
	Of       string        `json:"of"` // "records" or "results"
	Latest   int64         `json:"latest"`
	Rejected int64         `json:"rejected"`
	Reason   record.Reason `json:"reason"` // the most frequent
}

// tally counts the records, or the results, that barriers have committed within a second.
type tally struct {
	since   time.Time
	total   int64
	rejects map[record.Reason]int64
}

// tallies covers the latest records or results, oldest first.
type tallies []tally

// tally counts a barrier among the latest. The caller holds mu.
func (b *Page) tally(c Commit) {
	ofRecords := tally{since: c.Done, total: c.Counts.Total(), rejects: map[record.Reason]int64{}}
	ofResults := tally{since: c.Done, total: c.Results, rejects: map[record.Reason]int64{}}
	for reason, count := range c.Stats.Rejects {
		if reason == record.ResultTooLarge || reason == record.ResultMismatch {
			ofResults.total += count
			ofResults.rejects[reason] = count
		} else {
			ofRecords.rejects[reason] = count
		}
	}
	b.latestRecords = b.latestRecords.with(ofRecords)
	b.latestResults = b.latestResults.with(ofResults)
}

// with adds a tally, and drops those that are no longer among the latest.
func (all tallies) with(added tally) tallies {
	if added.total == 0 && len(added.rejects) == 0 {
		return all
	}
	if len(all) > 0 && added.since.Sub(all[len(all)-1].since) < time.Second {
		all[len(all)-1].add(added)
	} else {
		all = append(all, added)
	}

	total := all.sum().total
	for added.since.Sub(all[0].since) > latestSpan && (total-all[0].total >= latestCount || len(all) > latestCount) {
		total -= all[0].total
		all = slices.Delete(all, 0, 1)
	}
	return all
}

func (t *tally) add(other tally) {
	t.total += other.total
	for reason, count := range other.rejects {
		t.rejects[reason] += count
	}
}

func (all tallies) sum() tally {
	sum := tally{rejects: map[record.Reason]int64{}}
	for _, t := range all {
		sum.add(t)
	}
	return sum
}

// report returns nil unless the rejects are worth a warning.
func (all tallies) report(of string) *rejectingReport {
	sum := all.sum()
	var rejected int64
	for _, count := range sum.rejects {
		rejected += count
	}
	latest := max(sum.total, rejected) // one record can give a later stage several rows to reject
	share := float64(rejected) / float64(max(latest, 1))
	if share < majorShare && (share < minorShare || rejected < minorCount) {
		return nil
	}

	reason := slices.MaxFunc(slices.Sorted(maps.Keys(sum.rejects)), func(x, y record.Reason) int {
		return cmp.Compare(sum.rejects[x], sum.rejects[y])
	})
	return &rejectingReport{Of: of, Latest: latest, Rejected: rejected, Reason: reason}
}

// reportRejecting returns nil if few records and few results are rejected. The caller holds mu.
func (b *Page) reportRejecting() *rejectingReport {
	return cmp.Or(b.latestRecords.report("records"), b.latestResults.report("results"))
}

package status

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

const (
	maxRecentResults = 200
	maxResultBytes   = 2 << 10
)

// sessionReport is a committed result. A result with no window starts and ends at its _timestamp.
type sessionReport struct {
	Key    string  `json:"key"`
	Start  Instant `json:"start"`
	End    Instant `json:"end"`
	Timing string  `json:"timing,omitempty"`
	// Result is JSON as text, because a browser would round its long integers. It may be truncated.
	Result string `json:"result"`
}

// recentResults is a ring of the latest results, whose buffers are reused.
type recentResults struct {
	entries []recentResult
	oldest  int    // the index of the oldest entry
	object  []byte // a buffer
}

type recentResult struct {
	id KeyID
	// The key and the object have up to one byte more than their limits, which tells that they were cut.
	key, object []byte
	stamp       format.Stamp
	timing      string
	replaces    []format.ID
	retraction  bool
}

// nextToGo returns the entry that a new result would replace, or nil if the ring has room.
func (r *recentResults) nextToGo() *recentResult {
	if len(r.entries) < maxRecentResults {
		return nil
	}
	return &r.entries[r.oldest]
}

// next returns the entry for a new result, which is the oldest entry once the ring is full.
func (r *recentResults) next() *recentResult {
	if len(r.entries) < maxRecentResults {
		r.entries = append(r.entries, recentResult{})
		return &r.entries[len(r.entries)-1]
	}
	entry := &r.entries[r.oldest]
	r.oldest = (r.oldest + 1) % maxRecentResults
	return entry
}

func (r *recentResults) add(results *format.Results, i int) {
	key := groupkey.Shown(results.Key(i))
	r.object = json.AppendResult(r.object[:0], results, i)
	pane := results.Pane(i)

	entry := r.next()
	entry.id = idOf(key)
	entry.key = append(entry.key[:0], key[:min(len(key), maxKeptKeyBytes+1)]...)
	entry.object = append(entry.object[:0], r.object[:min(len(r.object), maxResultBytes+1)]...)
	entry.stamp = results.Stamp(i)
	entry.timing = pane.Timing
	entry.replaces = append(entry.replaces[:0], pane.Replaces...)
	entry.retraction = pane.Retraction
}

func (r *recentResults) oldestFirst() []recentResult {
	return slices.Concat(r.entries[r.oldest:], r.entries[:r.oldest])
}

func (r *recentResults) report() []sessionReport {
	reports := []sessionReport{}
	for _, entry := range standing(r.oldestFirst()) {
		reports = append(reports, entry.report())
	}
	return reports
}

// standing lists results newest first, and leaves out the panes that a later pane has replaced.
func standing(oldestFirst []recentResult) (entries []recentResult) {
	replaced := map[format.ID]bool{}
	for _, entry := range slices.Backward(oldestFirst) {
		isReplaced := entry.stamp.HasID && replaced[entry.stamp.ID]
		if !entry.retraction && !isReplaced {
			entries = append(entries, entry)
			replaced[entry.stamp.ID] = true
		}
		for _, id := range entry.replaces {
			replaced[id] = true
		}
	}
	return entries
}

func (r *recentResult) report() sessionReport {
	s := sessionReport{
		Key:    truncate(r.key, maxShownKeyBytes),
		Start:  Instant(r.stamp.Time),
		End:    Instant(r.stamp.Time),
		Timing: r.timing,
		Result: truncate(r.object, maxResultBytes),
	}
	if r.stamp.HasWindow {
		s.Start = Instant(r.stamp.Start)
		s.End = Instant(r.stamp.End)
	}
	return s
}

// resultReport is a committed result among those of one key.
type resultReport struct {
	Start   Instant        `json:"start"`
	End     Instant        `json:"end"`
	Timing  string         `json:"timing,omitempty"`
	Columns []columnReport `json:"columns"`
}

func (r *recentResult) reportColumns() resultReport {
	s := r.report()
	return resultReport{Start: s.Start, End: s.End, Timing: s.Timing, Columns: columnsOf(s.Result)}
}

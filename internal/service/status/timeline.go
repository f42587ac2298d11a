package status

import (
	"context"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/engine"
)

const (
	// maxLanes bounds the keys that one request names, and the keys that it asks for besides.
	maxLanes = 16
	// maxLaneWindows bounds a lane's open windows, and its results.
	maxLaneWindows = 5
)

// timelineReport is the body of /status/timeline. It has no lane for a key that has no open window and no result.
type timelineReport struct {
	Lanes []laneReport `json:"lanes"`
	// CommitMillis is the commit interval. For about so long, a closed window is neither open nor a result.
	CommitMillis int64 `json:"commit_interval_ms"`
}

// laneReport is one key's latest windows, newest first.
type laneReport struct {
	ID      KeyID          `json:"id"`
	Key     string         `json:"key"`
	IsCut   bool           `json:"is_cut"`
	Open    []resultReport `json:"open"`
	Results []resultReport `json:"results"`
}

// Listing asks the main loop for the open windows of a few keys. The main loop first calls Offer with keys that have
// open windows, while the Listing WantsKeys. It then calls Add for each of the Keys, and then Done.
type Listing struct {
	keys   []string
	wanted int // how many more keys Offer may add
	open   map[string][]engine.KeyState
	done   chan time.Duration // receives how long the listing took
}

// WantsKeys reports whether Offer would take a new key.
func (l *Listing) WantsKeys() bool { return l.wanted > 0 }

// Offer adds a key to the Keys, if that key is new and wanted.
func (l *Listing) Offer(key string) {
	if l.WantsKeys() && len(key) <= maxKeptKeyBytes && !slices.Contains(l.keys, key) {
		l.keys = append(l.keys, key)
		l.wanted--
	}
}

// Keys returns the keys whose open windows are asked for.
func (l *Listing) Keys() []string { return l.keys }

// Add takes the open windows that one task has for a key, in order of time.
func (l *Listing) Add(key string, open []engine.KeyState) {
	l.open[key] = append(l.open[key], open[max(0, len(open)-maxLaneWindows):]...)
}

// Done ends a Listing, and takes how long it took.
func (l *Listing) Done(took time.Duration) { l.done <- took }

// timeline returns the lanes of some keys, and of so many more. Up to half of those others are keys with recent
// results. The rest have open windows, if there are enough such keys.
func (b *Page) timeline(ctx context.Context, ids []KeyID, more int) (timelineReport, error) {
	listing := &Listing{open: map[string][]engine.KeyState{}, done: make(chan time.Duration, 1)}
	for _, id := range ids {
		if key, isKnown := b.keyOf(id); isKnown && !slices.Contains(listing.keys, key) {
			listing.keys = append(listing.keys, key)
		}
	}

	listing.wanted = more / 2
	b.offerRecentKeys(listing)
	listing.wanted += more - more/2
	if err := ask(ctx, b.questions.turn, b.questions.listings, listing, listing.done); err != nil {
		return timelineReport{}, err
	}
	b.offerRecentKeys(listing)
	return b.reportLanes(listing), nil
}

// offerRecentKeys offers the keys of the latest results. It follows those that are taken, before their results can go.
func (b *Page) offerRecentKeys(listing *Listing) {
	b.mu.Lock()
	defer b.mu.Unlock()

	before := len(listing.keys)
	for _, entry := range standing(b.recent.oldestFirst()) {
		if listing.WantsKeys() {
			listing.Offer(string(entry.key))
		}
	}
	for _, key := range listing.keys[before:] {
		b.follow(key, time.Now())
	}
}

func (b *Page) reportLanes(listing *Listing) timelineReport {
	b.mu.Lock()
	defer b.mu.Unlock()

	timeline := timelineReport{Lanes: []laneReport{}, CommitMillis: b.commitInterval.Milliseconds()}
	for _, key := range listing.keys {
		lane := laneReport{
			ID:      idOf(key),
			Key:     truncate(key, maxShownKeyBytes),
			IsCut:   len(key) > maxShownKeyBytes,
			Open:    reportOpen(listing.open[key]),
			Results: b.resultsOf(idOf(key), maxLaneWindows),
		}
		if len(lane.Open)+len(lane.Results) > 0 {
			b.follow(key, time.Now())
			timeline.Lanes = append(timeline.Lanes, lane)
		}
	}
	return timeline
}

func reportOpen(windows []engine.KeyState) []resultReport {
	reports := []resultReport{}
	for _, window := range slices.Backward(windows[max(0, len(windows)-maxLaneWindows):]) {
		reports = append(reports, resultReport{
			Start:   Instant(window.Start),
			End:     Instant(window.End),
			Columns: heldColumns(window.Object),
		})
	}
	return reports
}

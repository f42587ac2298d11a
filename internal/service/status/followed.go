package status

import (
	"maps"
	"slices"
	"time"
)

// A busy replica replaces all its recent results many times in a second. So the Page follows the keys that visitors
// are looking at, and keeps those keys' results when newer results displace them.

const (
	maxFollowedKeys = 128
	maxOlderResults = 20 // for each key
	followFor       = time.Minute
)

// followedKey is a key that a visitor has asked about within followFor.
type followedKey struct {
	text  string
	asked time.Time
	older []recentResult // displaced from the recent results, oldest first
}

// FollowedKeys returns the keys that visitors are looking at, which are usually none.
func (b *Page) FollowedKeys() KeySet {
	if ids := b.followedIDs.Load(); ids != nil {
		return *ids
	}
	return nil
}

// follow begins to follow a key, or goes on for longer. The caller holds mu, as for all the methods below.
func (b *Page) follow(key string, now time.Time) {
	id := idOf(key)
	if followed := b.followed[id]; followed != nil {
		followed.asked = now
		return
	}
	if len(key) > maxKeptKeyBytes {
		return
	}

	if len(b.followed) == maxFollowedKeys {
		all := slices.Collect(maps.Values(b.followed))
		stalest := slices.MinFunc(all, func(x, y *followedKey) int { return x.asked.Compare(y.asked) })
		delete(b.followed, idOf(stalest.text))
	}
	b.followed[id] = &followedKey{text: key, asked: now}
	b.publishFollowed()
}

// unfollow forgets some keys, with their older results.
func (b *Page) unfollow(isChosen func(*followedKey) bool) {
	before := len(b.followed)
	maps.DeleteFunc(b.followed, func(_ KeyID, key *followedKey) bool { return isChosen(key) })
	if len(b.followed) < before {
		b.publishFollowed()
	}
}

func (b *Page) publishFollowed() {
	ids := KeySet{}
	for id := range b.followed {
		ids[id] = true
	}
	b.followedIDs.Store(&ids)
}

// takeResults moves in the results of a barrier.
func (b *Page) takeResults(stats *CommitStats) {
	for _, entry := range stats.recent.oldestFirst() {
		if oldest := b.recent.nextToGo(); oldest != nil {
			b.keepIfFollowed(*oldest)
		}
		*b.recent.next() = entry
	}
	for _, entries := range stats.displaced {
		for _, entry := range entries {
			b.keepIfFollowed(entry)
		}
	}
}

func (b *Page) keepIfFollowed(entry recentResult) {
	if key := b.followed[entry.id]; key != nil {
		entry.key = nil // the followedKey has it
		key.older = appendOlder(key.older, entry)
	}
}

// appendOlder adds a result to a key's older results, of which it keeps the latest.
func appendOlder(older []recentResult, entry recentResult) []recentResult {
	if len(older) == maxOlderResults {
		older = slices.Delete(older, 0, 1)
	}
	return append(older, entry)
}

// resultsOf returns up to so many of a key's latest results, newest first.
func (b *Page) resultsOf(id KeyID, limit int) []resultReport {
	var entries []recentResult
	if key := b.followed[id]; key != nil {
		entries = slices.Clone(key.older)
	}
	for _, entry := range b.recent.oldestFirst() {
		if entry.id == id {
			entries = append(entries, entry)
		}
	}

	entries = standing(entries)
	reports := []resultReport{}
	for _, entry := range entries[:min(len(entries), limit)] {
		reports = append(reports, entry.reportColumns())
	}
	return reports
}

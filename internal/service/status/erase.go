package status

import (
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// A result or a reject's detail may have an erased key anywhere. So the page drops whatever mentions a part of that
// key, which may be more than is the key's.

const (
	// maxMentions bounds what one barrier looks for. Beyond it, everything counts as a mention.
	maxMentions = 256
	// mentionBytes is how much of a part is looked for, since details cut long values short.
	mentionBytes = 24
)

// mentions has the texts that give erased keys away.
type mentions struct {
	texts []string
	all   bool
}

// mentionsOf returns the parts of a key as they are, and as JSON and messages quote them.
func mentionsOf(parts []string) (m mentions) {
	for _, part := range parts {
		for _, quoted := range []string{`"` + part + `"`, string(value.AppendQuoted(nil, part)), strconv.Quote(part)} {
			text := quoted[1 : len(quoted)-1]
			m.texts = append(m.texts, text[:min(len(text), mentionBytes)])
		}
	}
	m.texts = slices.Compact(m.texts)
	return m
}

func (m *mentions) add(other mentions) {
	m.texts = append(m.texts, other.texts...)
	if len(m.texts) > maxMentions {
		*m = mentions{all: true}
	}
}

func (m *mentions) isEmpty() bool { return !m.all && len(m.texts) == 0 }

func (m *mentions) areIn(text string) bool {
	return m.all || slices.ContainsFunc(m.texts, func(mention string) bool { return strings.Contains(text, mention) })
}

func (m *mentions) areInResult(entry recentResult) bool {
	return m.areIn(value.Borrow(entry.key)) || m.areIn(value.Borrow(entry.object))
}

// Erase drops what mentions an erased key from the statistics so far, and from the Page once they are committed.
// It takes the texts of the key's parts.
func (t *CommitStats) Erase(parts []string) {
	t.mu.Lock()
	defer t.mu.Unlock()

	erased := mentionsOf(parts)
	t.recent.drop(&erased)
	for id, entries := range t.displaced {
		t.displaced[id] = slices.DeleteFunc(entries, erased.areInResult)
	}
	for _, stats := range t.rejects {
		if erased.areIn(stats.detail) {
			stats.detail = ""
		}
	}
	if !t.erased.all {
		t.erased.add(erased)
	}
}

// drop removes the results that mention an erased key.
func (r *recentResults) drop(erased *mentions) {
	if slices.ContainsFunc(r.entries, erased.areInResult) {
		r.entries = slices.DeleteFunc(r.oldestFirst(), erased.areInResult)
		r.oldest = 0
	}
}

// erase drops what mentions an erased key from the earlier barriers. The caller holds mu.
func (b *Page) erase(erased *mentions) {
	if erased.isEmpty() {
		return
	}
	b.recent.drop(erased)
	b.unfollow(func(key *followedKey) bool { return erased.areIn(key.text) })
	for _, key := range b.followed {
		key.older = slices.DeleteFunc(key.older, erased.areInResult)
	}
	for reason, stats := range b.rejects {
		if erased.areIn(stats.detail) {
			stats.detail = ""
			b.rejects[reason] = stats
		}
	}
}

package groupkey

import (
	"slices"
	"strings"
)

// placeholders lists what producers write when they have no id. Case does not matter.
var placeholders = []string{
	"null", "undefined", "none", "nil", "nan", "anonymous", "guest", "unknown", "n/a", "true", "false", "0", "-1",
	"[object object]", nilUUID,
}

// nilUUID is the longest placeholder.
const nilUUID = "00000000-0000-0000-0000-000000000000"

// placeholderEnds holds, for each length, the sets of first and last bytes of the placeholders, as bit masks.
var placeholderEnds = func() (ends [len(nilUUID) + 1]struct{ first, last uint32 }) {
	for _, word := range placeholders {
		ends[len(word)].first |= caselessBit(word[0])
		ends[len(word)].last |= caselessBit(word[len(word)-1])
	}
	return ends
}()

// IsPlaceholder reports whether a text is one that producers write when they have no id.
func IsPlaceholder(text string) bool {
	return text != "" && mayBePlaceholder(text) && isPlaceholder(text)
}

func caselessBit(c byte) uint32 { return 1 << (c & 31) }

// mayBePlaceholder rules out nearly every key by its length and its two ends. The text must not be empty.
func mayBePlaceholder(text string) bool {
	if len(text) >= len(placeholderEnds) {
		return false
	}
	ends := &placeholderEnds[len(text)]
	return ends.first>>(text[0]&31)&(ends.last>>(text[len(text)-1]&31))&1 != 0
}

func isPlaceholder(text string) bool {
	return slices.ContainsFunc(placeholders, func(word string) bool {
		return len(word) == len(text) && strings.EqualFold(word, text)
	})
}

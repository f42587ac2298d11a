// Package suggest finds the known name that a misspelt name most likely means.
package suggest

import (
	"math"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxNameBytes bounds the work. Nothing longer is a misspelling of a name.
const maxNameBytes = 256

// Nearest returns the known name that is closest to name, ignoring case, if it is close enough to pass for a typing
// mistake. Of equally close names, the first wins.
func Nearest(name string, known []string) (nearest string, found bool) {
	if len(known) == 0 {
		return "", false
	}

	name = strings.ToLower(name[:min(len(name), maxNameBytes)])
	fewestEdits := math.MaxInt
	for _, candidate := range known {
		if edits := distance(name, strings.ToLower(candidate)); edits < fewestEdits {
			nearest = candidate
			fewestEdits = edits
		}
	}

	isClose := fewestEdits <= max(1, len(name)/3)
	// If every letter of either name must change, nothing of that name is left to recognize.
	sharesLetters := fewestEdits < min(len(name), len(nearest))
	if !isClose || !sharesLetters {
		return "", false
	}
	return nearest, true
}

// Hint returns "; did you mean NAME?" for the end of a message, or "" if no known name is close.
func Hint(name string, known []string) string {
	if nearest, found := Nearest(name, known); found {
		return "; did you mean " + nearest + "?"
	}
	return ""
}

// distance returns the edit distance, in which swapping two letters counts as one edit.
func distance(a, b string) int {
	edits := levenshtein.ComputeDistance(a, b)
	if edits == 2 && slices.Equal(sortedBytes(a), sortedBytes(b)) {
		return 1
	}
	return edits
}

func sortedBytes(text string) []byte {
	bytes := []byte(text)
	slices.Sort(bytes)
	return bytes
}

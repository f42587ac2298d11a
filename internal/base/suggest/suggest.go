// Package suggest finds the known name that a misspelt one most likely means.
package suggest

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longestName bounds the work: nothing longer is a misspelling of a name.
const longestName = 256

// Nearest returns the known name closest to name, ignoring case, if it is close
// enough to pass for a slip. Ties go to the earlier of known.
func Nearest(name string, known []string) (nearest string, found bool) {
	name = strings.ToLower(name[:min(len(name), longestName)])
	best := -1
	for _, candidate := range known {
		if d := distance(name, strings.ToLower(candidate)); best < 0 || d < best {
			nearest = candidate
			best = d
		}
	}
	// Where every letter of either must change, nothing of it is left to recognize.
	if best < 0 || best > max(1, len(name)/3) || best >= min(len(name), len(nearest)) {
		return "", false
	}
	return nearest, true
}

// Hint returns "; did you mean NAME?", or nothing if no known name is close.
func Hint(name string, known []string) string {
	if nearest, found := Nearest(name, known); found {
		return "; did you mean " + nearest + "?"
	}
	return ""
}

// distance is the edit distance, with two swapped letters as one edit.
func distance(a, b string) int {
	d := levenshtein.ComputeDistance(a, b)
	if d == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b)))) {
		return 1
	}
	return d
}

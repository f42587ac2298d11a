package profile

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

const (
	// keptHashes gives an estimate of the distinct values a standard error of 3%.
	keptHashes = 1024
	// comparedValues is how many recent values each value is compared with, and how many random ones.
	comparedValues = 16
)

// valueTally has the figures that tell whether a field could be a key. It takes no value that is NULL or empty.
type valueTally struct {
	count int64
	// These count the booleans and arrays, the numbers with a fraction, and the texts with a space or a slash.
	flagsAndLists, fractions, phrases int64

	// lowest has the lowest of the values' hashes, in order and each once.
	lowest []uint64

	// recent has the hashes of the last values, and sampled has those of some values from anywhere before. The counts
	// say how often a new value was among them.
	recent, sampled               [comparedValues]uint64
	recentMatches, sampledMatches int64
	random                        rand.PCG
}

func (t *valueTally) add(kind value.Kind, text string) {
	switch {
	case kind == value.KindBool || kind == value.KindJSON || text == "true" || text == "false":
		t.flagsAndLists++
	case hasFraction(text):
		t.fractions++
	case strings.Contains(text, "/") || strings.Contains(text, " "):
		t.phrases++
	}

	hash := xxhash.Sum64String(text)
	t.keepIfLow(hash)
	t.compare(hash)
	t.count++
}

// hasFraction reports whether text is a number such as 2.5 or 2,50. An id that was saved as 17.0 has no fraction.
func hasFraction(text string) bool {
	rest := skipDigits(strings.TrimPrefix(text, "-"))
	if rest == "" || rest[0] != '.' && rest[0] != ',' {
		return false
	}
	return skipDigits(rest[1:]) == "" && strings.TrimLeft(rest[1:], "0") != ""
}

func skipDigits(text string) string {
	for text != "" && isDigit(text[0]) {
		text = text[1:]
	}
	return text
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (t *valueTally) keepIfLow(hash uint64) {
	isFull := len(t.lowest) == keptHashes
	if isFull && hash >= t.lowest[keptHashes-1] {
		return
	}
	at, found := slices.BinarySearch(t.lowest, hash)
	if found {
		return
	}
	if isFull {
		t.lowest = t.lowest[:keptHashes-1]
	}
	t.lowest = slices.Insert(t.lowest, at, hash)
}

func (t *valueTally) compare(hash uint64) {
	for i := range comparedValues {
		if t.recent[i] == hash {
			t.recentMatches++
		}
		if t.sampled[i] == hash {
			t.sampledMatches++
		}
	}

	t.recent[t.count%comparedValues] = hash
	slot := uint64(t.count)
	if slot >= comparedValues {
		slot = t.random.Uint64() % (slot + 1)
	}
	if slot < comparedValues {
		t.sampled[slot] = hash
	}
}

// isEstimated reports whether distinct gives an estimate.
func (t *valueTally) isEstimated() bool { return len(t.lowest) == keptHashes }

// distinct returns the number of different values. The more there are, the closer together their lowest hashes lie.
func (t *valueTally) distinct() int64 {
	if !t.isEstimated() {
		return int64(len(t.lowest))
	}
	covered := float64(t.lowest[keptHashes-1]) / math.MaxUint64
	return min(t.count, int64((keptHashes-1)/covered))
}

// burstiness is 0 if equal values are spread evenly over the input, and 1 if they are at least eight times as common
// among neighbours. A person's events come in bursts, and a page's or a product's do not.
func (t *valueTally) burstiness() float64 {
	const prior = 20 // keeps a few matches from counting for much
	lift := float64(t.recentMatches+prior) / float64(t.sampledMatches+prior)
	return min(1, max(0, math.Log2(lift)/3))
}

// isMostly reports whether a count is over half of the values.
func (t *valueTally) isMostly(count int64) bool { return 2*count > t.count }

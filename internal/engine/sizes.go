package engine

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Size counts the windows, the waiting rows and the keys.
func (s *State) Size() (size operator.Size) {
	for _, op := range s.operators {
		size = size.Plus(op.Size())
	}
	return size
}

// SeenIDs returns the number of event ids that are remembered.
func (s *State) SeenIDs() int {
	if s.seen == nil {
		return 0
	}
	return s.seen.Len()
}

// Bytes estimates the heap that the state holds, which includes the slots that wait to be reused. Its cost does
// not grow with the keys.
func (s *State) Bytes() int {
	bytes := s.erased.Bytes()
	for _, op := range s.operators {
		bytes += op.Bytes()
	}
	if s.seen != nil {
		bytes += s.seen.Bytes()
	}
	if s.inbox != nil {
		bytes += s.inbox.Partials.Bytes()
	}
	return bytes
}

// KeySize is what a key holds in all stages. Its remembered ids are not counted.
type KeySize struct {
	Key     string // as a result's Kafka key
	Bytes   int
	Windows int // or the bins of HOP
}

// A table of all keys would take as much memory as the state. So a first pass adds the keys up in buckets, by
// their hashes, and a second pass lists the keys of only the heaviest buckets.
const (
	sizeBuckets   = 1 << 15
	maxKeysListed = 1 << 13 // about, for each of the two measures of a bucket
)

// LargestKeys returns up to n keys, the largest first. It takes a few megabytes. Among more than maxKeysListed
// windows, it may miss a key that is spread over many windows and hardly stands out.
func (s *State) LargestKeys(n int) []KeySize {
	type stageKey struct {
		layout  groupkey.Layout
		encoded string
	}
	isHeavy := s.heavyBuckets(n)
	found := map[stageKey]KeySize{}
	s.visitKeys(func(layout groupkey.Layout, part operator.KeyUsage) {
		if !isHeavy[sizeBucketOf(part.EncodedKey)] {
			return
		}
		key := stageKey{layout: layout, encoded: part.EncodedKey}
		size := found[key]
		size.Bytes += part.Bytes
		size.Windows += part.Windows
		found[key] = size
	})

	sizes := make([]KeySize, 0, len(found))
	for key, size := range found {
		size.Key = groupkey.Shown(key.layout.AppendText(nil, key.encoded))
		sizes = append(sizes, size)
	}
	slices.SortFunc(sizes, func(a, b KeySize) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Key, b.Key), cmp.Compare(b.Windows, a.Windows))
	})
	kept := max(0, min(n, len(sizes)))
	return slices.Clone(sizes[:kept])
}

func sizeBucketOf(encodedKey string) uint64 { return xxhash.Sum64String(encodedKey) % sizeBuckets }

// heavyBuckets marks the buckets with the most bytes in all, and the buckets with the largest single parts.
// By each measure it marks atLeast buckets or more.
func (s *State) heavyBuckets(atLeast int) []bool {
	totals := make([]int, sizeBuckets)
	largestParts := make([]int, sizeBuckets)
	parts := 1 // never 0, since it divides
	s.visitKeys(func(_ groupkey.Layout, part operator.KeyUsage) {
		bucket := sizeBucketOf(part.EncodedKey)
		totals[bucket] += part.Bytes
		largestParts[bucket] = max(largestParts[bucket], part.Bytes)
		parts++
	})

	// The more keys share a bucket, the fewer buckets can be listed.
	affordable := maxKeysListed * min(sizeBuckets, parts) / parts
	marked := min(sizeBuckets, max(atLeast, affordable))

	buckets := make([]int, sizeBuckets)
	for i := range buckets {
		buckets[i] = i
	}
	isHeavy := make([]bool, sizeBuckets)
	for _, measure := range [][]int{totals, largestParts} {
		slices.SortFunc(buckets, func(a, b int) int {
			return cmp.Or(cmp.Compare(measure[b], measure[a]), cmp.Compare(a, b))
		})
		for _, bucket := range buckets[:marked] {
			isHeavy[bucket] = true
		}
	}
	return isHeavy
}

// visitKeys yields all that each stage holds, in any number of parts for each key.
func (s *State) visitKeys(yield func(groupkey.Layout, operator.KeyUsage)) {
	for number := s.From; number < s.To; number++ {
		layout := groupkey.Layout(len(s.job.stage(number).Keys))
		s.inspector(number).Usage(func(part operator.KeyUsage) { yield(layout, part) })
	}
}

package profile

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

// edges are the lengths, in microseconds, between a histogram's buckets. They are also the gaps that are compared.
var edges = [...]int64{
	10 * timetext.Millisecond, 100 * timetext.Millisecond,
	timetext.Second, 3 * timetext.Second, 10 * timetext.Second, 30 * timetext.Second,
	timetext.Minute, 2 * timetext.Minute, 5 * timetext.Minute, 10 * timetext.Minute, 30 * timetext.Minute,
	timetext.Hour, 2 * timetext.Hour, 6 * timetext.Hour,
	timetext.Day, 3 * timetext.Day, 7 * timetext.Day, 30 * timetext.Day,
}

// histogram counts lengths of time. Bucket i has those from edges[i-1], inclusive, up to edges[i].
type histogram [len(edges) + 1]int64

func bucketOf(length int64) int {
	bucket, _ := slices.BinarySearch(edges[:], length+1)
	return bucket
}

func (h *histogram) add(length int64) { h[bucketOf(length)]++ }

func (h *histogram) total() int64 { return h.from(0) }

// from counts the lengths in a bucket and in those after it.
func (h *histogram) from(bucket int) (count int64) {
	for _, inBucket := range h[bucket:] {
		count += inBucket
	}
	return count
}

// covering returns the first bucket by whose end the histogram has had a share of its lengths.
func (h *histogram) covering(share float64) int {
	for bucket := range edges {
		if float64(h.total()-h.from(bucket+1)) >= share*float64(h.total()) {
			return bucket
		}
	}
	return len(edges)
}

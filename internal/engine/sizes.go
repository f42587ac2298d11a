package engine

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Bytes estimates the heap that the state holds, which includes the slots that wait to be
// reused. Its cost does not grow with the keys.
func (s *State) Bytes() (bytes int) {
	for _, o := range s.operators {
		bytes += o.Bytes()
	}
	if s.seen != nil {
		bytes += s.seen.Bytes()
	}
	return bytes
}

// KeySize is what a key holds in all stages. Its remembered ids are not counted.
type KeySize struct {
	Key     string // as a result's Kafka key
	Bytes   int
	Windows int // or the bins of HOP
}

// A table of all keys would take as much as the state. So a first pass adds up groups of
// keys, by their hashes, and a second lists the keys of only the heaviest groups.
const (
	keyGroups  = 1 << 15
	keysListed = 1 << 13 // about, for each of the two measures of a group
)

// LargestKeys returns up to n keys, the largest first. It takes a few megabytes. Among more
// than keysListed windows it may miss a key that is spread over many, and hardly stands out.
func (s *State) LargestKeys(n int) []KeySize {
	type key struct {
		layout   groupkey.Layout
		identity string
	}
	heavy := s.heavyGroups(n)
	found := map[key]KeySize{}
	s.holdings(func(layout groupkey.Layout, h operator.Holding) {
		if k := (key{layout, h.Identity}); heavy[groupOf(h)] {
			found[k] = KeySize{Bytes: found[k].Bytes + h.Bytes, Windows: found[k].Windows + h.Windows}
		}
	})
	sizes := make([]KeySize, 0, len(found))
	for k, size := range found {
		size.Key = groupkey.Shown(k.layout.AppendText(nil, k.identity))
		sizes = append(sizes, size)
	}
	slices.SortFunc(sizes, func(a, b KeySize) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Key, b.Key), cmp.Compare(b.Windows, a.Windows))
	})
	return slices.Clone(sizes[:max(0, min(n, len(sizes)))])
}

func groupOf(h operator.Holding) uint64 { return xxhash.Sum64String(h.Identity) % keyGroups }

// heavyGroups picks those with the most in all, and those with the largest parts.
func (s *State) heavyGroups(least int) []bool {
	sums := make([]int, keyGroups)
	largest := make([]int, keyGroups)
	parts := 1
	s.holdings(func(_ groupkey.Layout, h operator.Holding) {
		group := groupOf(h)
		sums[group] = sums[group] + h.Bytes
		largest[group] = max(largest[group], h.Bytes)
		parts = parts + 1
	})
	heavy := make([]bool, keyGroups)
	groups := make([]int, keyGroups)
	for i := range groups {
		groups[i] = i
	}
	for _, measure := range [][]int{sums, largest} {
		slices.SortFunc(groups, func(a, b int) int { return cmp.Or(cmp.Compare(measure[b], measure[a]), cmp.Compare(a, b)) })
		for _, group := range groups[:min(keyGroups, max(least, keysListed*min(keyGroups, parts)/parts))] {
			heavy[group] = true
		}
	}
	return heavy
}

func (s *State) holdings(yield func(groupkey.Layout, operator.Holding)) {
	for i, o := range s.operators {
		layout := groupkey.Layout(len(s.job.stage(s.From + i).Keys))
		o.Holdings(func(h operator.Holding) { yield(layout, h) })
	}
}

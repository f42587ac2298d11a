package profile

import (
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
)

const (
	customaryGap = 30 * timetext.Minute
	// leastPauses is the fewest pauses whose histogram has a shape to go by.
	leastPauses = 30
	// A valley is at most valleyDepth times as high as the lower of the humps beside it, and has at least humpShare of
	// the pauses on each side.
	valleyDepth = 0.25
	humpShare   = 0.02
)

// gapChoice is a suggested gap.
type gapChoice struct {
	edge   int // an index of edges
	reason string
}

// suggestGap looks for a valley between the pauses within visits and those between visits. It keeps to the customary
// gap unless the pauses speak against that.
func (p *pauses) suggestGap() gapChoice {
	const inValley = "lies in the valley between the short pauses and the long ones"
	customary := slices.Index(edges[:], customaryGap)
	lengths := &p.lengths
	if lengths.total() < leastPauses {
		return gapChoice{edge: customary, reason: "is the custom, and there are too few pauses to tell more"}
	}

	deepest := 0
	for edge := range edges {
		if heightAt(lengths, edge) <= heightAt(lengths, deepest) {
			deepest = edge
		}
	}
	hasValley := heightAt(lengths, deepest) <= valleyDepth
	switch {
	case heightAt(lengths, customary) <= valleyDepth, hasValley && p.sessions(deepest) == p.sessions(customary):
		return gapChoice{edge: customary, reason: inValley}
	case hasValley:
		return gapChoice{edge: deepest, reason: inValley}
	case lengths.covering(0.5) <= customary:
		return gapChoice{edge: customary, reason: "is the custom, and the pauses show no clear valley"}
	}
	longer := min(lengths.covering(0.9), len(edges)-1)
	return gapChoice{edge: longer, reason: "suits pauses that are mostly over 30m, and show no clear valley"}
}

// heightAt returns how common the pauses around an edge are, as a share of the lower of the peaks on its two sides.
// It is infinite if one side has too few pauses.
func heightAt(lengths *histogram, edge int) float64 {
	longer := lengths.from(edge + 1)
	if float64(min(longer, lengths.total()-longer)) < humpShare*float64(lengths.total()) {
		return math.Inf(1)
	}

	// A bucket's density is its count for each unit of a logarithmic scale. The outer two are taken to span a decade.
	var densities [len(histogram{})]float64
	for bucket, count := range lengths {
		width := math.Ln10
		if bucket > 0 && bucket < len(edges) {
			width = math.Log(float64(edges[bucket]) / float64(edges[bucket-1]))
		}
		densities[bucket] = float64(count) / width
	}
	lowerPeak := min(slices.Max(densities[:edge+1]), slices.Max(densities[edge+1:]))
	return (densities[edge] + densities[edge+1]) / 2 / lowerPeak
}

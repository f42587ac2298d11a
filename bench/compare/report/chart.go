package report

import (
	"fmt"
	"slices"
	"strings"
)

// The chart has no background, and its colours suit a light one and a dark one.
const ink = "#79818c"

// legend holds the engines that the chart shows, each with its colour and the width of its entry in pixels.
var legend = []struct {
	engine Engine
	colour string
	width  int
}{
	{Sessionizer, "#2f81f7", 100},
	{Flink, "#eab67a", 126},
	{FlinkProcess, "#d9822b", 112},
	{FlinkSQL, "#a8541a", 92},
	{Streams, "#86cfb5", 180},
	{StreamsProcess, "#2a9d78", 170},
}

// The chart's measures, in pixels.
const (
	chartWidth  = 790
	margin      = 8
	barsLeft    = 190
	barsTop     = 66
	longestBar  = 510
	shortestBar = 2 // Its colour says which engine a label such as "did not finish" belongs to.
	barHeight   = 13
	barPitch    = 15
	groupGap    = 12
)

const (
	chartLayout = `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" ` +
		`role="img" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="%s">
<title>Events for each CPU-second, by workload and engine</title>
<text x="8" y="20" font-size="15" font-weight="bold">Events for each CPU-second, Kafka to Kafka, exactly once</text>
%s</svg>
`
	legendLayout = `<rect x="%d" y="36" width="12" height="12" rx="2" fill="%s"/><text x="%d" y="47">%s</text>` + "\n"
	titleLayout  = `<text x="%d" y="%d" text-anchor="end">%s</text>` + "\n"
	barLayout    = `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/>`
	labelLayout  = `<text x="%.1f" y="%d" font-size="12">%s</text>` + "\n"
)

// Chart returns an SVG of the median events for each CPU-second, with each peer's faster store. It shows the workloads
// in which a peer has taken part.
func (r *Results) Chart() string {
	charted := slices.DeleteFunc(slices.Clone(workloads), func(w Workload) bool {
		return !slices.ContainsFunc(Peers, func(peer Engine) bool { return r.best(w, peer).Outcome != "" })
	})

	var body strings.Builder
	x := margin
	for _, entry := range legend {
		if slices.ContainsFunc(charted, func(w Workload) bool { return r.best(w, entry.engine).Outcome != "" }) {
			fmt.Fprintf(&body, legendLayout, x, entry.colour, x+18, engineTitles[entry.engine])
			x += entry.width
		}
	}

	highest := r.highestRate(charted)
	y := barsTop
	for _, w := range charted {
		fmt.Fprintf(&body, titleLayout, barsLeft-10, y+barHeight-2, r.title(w))
		for _, entry := range legend {
			s := r.best(w, entry.engine)
			if s.Outcome == "" {
				continue
			}
			length := float64(shortestBar)
			if s.Outcome == Finished {
				length = max(length, longestBar*s.rate()/highest)
			}
			fmt.Fprintf(&body, barLayout, barsLeft, y, length, barHeight, entry.colour)
			fmt.Fprintf(&body, labelLayout, barsLeft+length+6, y+barHeight-3, s.headline())
			y += barPitch
		}
		y += groupGap
	}
	return fmt.Sprintf(chartLayout, chartWidth, y, ink, &body)
}

func (r *Results) highestRate(charted []Workload) (highest float64) {
	for _, w := range charted {
		for _, entry := range legend {
			if s := r.best(w, entry.engine); s.Outcome == Finished {
				highest = max(highest, s.rate())
			}
		}
	}
	return highest
}

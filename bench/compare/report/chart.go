package report

import (
	"fmt"
	"slices"
	"strings"
)

// The chart has no background, and its colours suit a light one and a dark one.
const ink = "#79818c"

var colours = map[Engine]string{
	Sessionizer:    "#2f81f7",
	Flink:          "#eab67a",
	FlinkProcess:   "#d9822b",
	Streams:        "#86cfb5",
	StreamsProcess: "#2a9d78",
}

// legendLefts holds where the legend's entry for each of the contenders begins.
var legendLefts = []int{8, 118, 256, 380, 570}

// The chart's measures, in pixels.
const (
	chartWidth  = 760
	barsLeft    = 190
	barsTop     = 66
	longestBar  = 480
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

// Chart returns an SVG of the events for each CPU-second, with each peer's faster store.
func (r *Results) Chart() string {
	var body strings.Builder
	for i, engine := range contenders {
		x := legendLefts[i]
		fmt.Fprintf(&body, legendLayout, x, colours[engine], x+18, engineTitles[engine])
	}

	charted := r.chartedWorkloads()
	highest := r.highestRate(charted)
	y := barsTop
	for _, w := range charted {
		fmt.Fprintf(&body, titleLayout, barsLeft-10, y+barHeight-2, r.title(w))
		for _, engine := range contenders {
			run := r.best(w, engine)
			if run.Outcome == "" {
				continue
			}
			length := float64(shortestBar)
			if run.Outcome == Finished {
				length = max(length, longestBar*run.Rate()/highest)
			}
			fmt.Fprintf(&body, barLayout, barsLeft, y, length, barHeight, colours[engine])
			fmt.Fprintf(&body, labelLayout, barsLeft+length+6, y+barHeight-3, run.headline())
			y += barPitch
		}
		y += groupGap
	}
	return fmt.Sprintf(chartLayout, chartWidth, y, ink, &body)
}

// chartedWorkloads returns the workloads that have runs, except TenTimes, in which no peer takes part.
func (r *Results) chartedWorkloads() (charted []Workload) {
	for _, w := range workloads {
		hasRuns := slices.ContainsFunc(r.Runs, func(run Run) bool { return run.Workload == w })
		if hasRuns && w != TenTimes {
			charted = append(charted, w)
		}
	}
	return charted
}

func (r *Results) highestRate(charted []Workload) (highest float64) {
	for _, run := range r.Runs {
		if run.Outcome == Finished && run.Engine != Reader && slices.Contains(charted, run.Workload) {
			highest = max(highest, run.Rate())
		}
	}
	return highest
}

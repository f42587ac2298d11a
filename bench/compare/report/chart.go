package report

import (
	"fmt"
	"slices"
	"strings"
)

// The chart has no background, and its colours suit a light one and a dark one.
const ink = "#79818c"

var colours = map[Engine]string{Sessionizer: "#2f81f7", Flink: "#eab67a", FlinkProcess: "#d9822b", Streams: "#86cfb5", StreamsProcess: "#2a9d78"}

// Chart returns an SVG of the events for each CPU-second, with each peer's faster store.
func (r *Results) Chart() string {
	const width, left, longest, top, pitch, bar, between = 760, 190, 480, 66, 15, 13, 12
	var body strings.Builder
	fmt.Fprintln(&body, `<text x="8" y="20" font-size="15" font-weight="bold">Events for each CPU-second, Kafka to Kafka, exactly once</text>`)
	for i, engine := range contenders {
		x := []int{8, 118, 256, 380, 570}[i]
		fmt.Fprintf(&body, `<rect x="%d" y="36" width="12" height="12" rx="2" fill="%s"/><text x="%d" y="47">%s</text>`+"\n", x, colours[engine], x+18, engineTitles[engine])
	}

	shown := slices.DeleteFunc(slices.Clone(workloads), func(w Workload) bool {
		return w == TenTimes || !slices.ContainsFunc(r.Runs, func(run Run) bool { return run.Workload == w })
	})
	var highest float64
	for _, run := range r.Runs {
		if run.Outcome == Finished && run.Engine != Reader && slices.Contains(shown, run.Workload) {
			highest = max(highest, run.Rate())
		}
	}
	y := top
	for _, w := range shown {
		fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text>`+"\n", left-10, y+bar-2, r.title(w))
		for _, engine := range contenders {
			run := r.best(w, engine)
			length := 2.0 // a stub says whose label it is
			if run.Outcome == Finished {
				length = max(length, longest*run.Rate()/highest)
			}
			if run.Outcome != "" {
				fmt.Fprintf(&body, `<rect x="%d" y="%d" width="%.1f" height="%d" fill="%s"/><text x="%.1f" y="%d" font-size="12">%s</text>`+"\n",
					left, y, length, bar, colours[engine], left+length+6, y+bar-3, run.headline())
				y += pitch
			}
		}
		y += between
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" `+
		`font-family="Helvetica, Arial, sans-serif" font-size="13" fill="%s">`+"\n<title>Events for each CPU-second, by workload and engine</title>\n%s</svg>\n",
		width, y, ink, &body)
}

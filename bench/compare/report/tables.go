package report

import (
	"fmt"
	"slices"
	"strings"
)

// Markdown returns the measurements as the manual shows them, with no targets.
func (r *Results) Markdown() string {
	var out strings.Builder
	fmt.Fprintf(&out, "On %s, with %s. All commit every %g s.\n\n", r.Machine, r.Servers, r.Commit.Seconds())
	for _, version := range r.distinctVersions() {
		fmt.Fprintf(&out, "- %s\n", version)
	}
	if r.Scale != 1 {
		const warning = "Every input is at a scale of %g, so these figures only show that the comparison works."
		fmt.Fprintf(&out, "\n**"+warning+"**\n", r.Scale)
	}

	writeTable(&out, headings, 2, r.rows())
	writeTable(&out, []string{"measure", "measured"}, 2, r.measurements())
	return out.String()
}

func (r *Results) distinctVersions() (versions []string) {
	for _, engine := range engines {
		if version := r.Versions[engine]; version != "" && !slices.Contains(versions, version) {
			versions = append(versions, version)
		}
	}
	return versions
}

// writeTable writes a Markdown table, unless it has no rows. The first textColumns columns are aligned to
// the left, and the others to the right.
func writeTable(out *strings.Builder, headings []string, textColumns int, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	alignments := slices.Concat(
		slices.Repeat([]string{"---"}, textColumns),
		slices.Repeat([]string{"--:"}, len(headings)-textColumns),
	)

	fmt.Fprintln(out)
	for _, row := range append([][]string{headings, alignments}, rows...) {
		line := "| " + strings.Join(row, " | ") + " |"
		fmt.Fprintln(out, strings.ReplaceAll(line, "  ", " ")) // An empty cell takes one space.
	}
}

// measurements returns a row for each measure that has been taken and that the main table does not show.
func (r *Results) measurements() (rows [][]string) {
	for _, m := range r.otherMeasures() {
		if m.measured != "" {
			rows = append(rows, []string{m.title, m.measured})
		}
	}
	return rows
}

var headings = []string{
	"workload",
	"engine",
	"events for each CPU-second",
	"its range",
	"CPU",
	"the broker's CPU",
	"wall time",
	"sessionizer's lead",
	"with the broker",
	"sessionizer's share of the wall time",
	"peak resident memory",
}

// rows returns a row for each engine on each workload.
func (r *Results) rows() (rows [][]string) {
	for _, w := range workloads {
		title := r.title(w)
		for _, engine := range engines {
			for _, s := range r.summaries(w, engine) {
				if title != "" && s.Events > 0 {
					title += fmt.Sprintf(": %gM events", float64(s.Events)/1e6)
				}
				rows = append(rows, s.cells(title, r.ours(w)))
				title = "" // Only a workload's first row names it.
			}
		}
	}
	return rows
}

// cells returns the cells under the headings.
func (s Summary) cells(workloadTitle string, ours Summary) []string {
	headline := s.headline()
	if s.Outcome == Unfinished {
		headline += ": " + s.Note
	}
	times := func(layout string, of cost, a, b Summary) string {
		x, ok := ratio(of, a, b)
		if !ok || s.Engine == Sessionizer || s.Engine == Reader {
			return ""
		}
		return fmt.Sprintf(layout, x)
	}

	return []string{
		workloadTitle,
		s.Title(),
		headline,
		s.rateRange(),
		seconds(s.CPU.Median),
		seconds(s.BrokerCPU.Median),
		s.Wall.String(),
		times("%.2f ×", cpu, s, ours),
		times("%.2f ×", cpuWithBroker, s, ours),
		times("%.2f", wall, ours, s),
		s.memory(),
	}
}

func (s Summary) rateRange() string {
	switch {
	case s.Outcome != Finished:
		return ""
	case s.Rounds == 1:
		return "one round"
	}
	slowest := rounded(rate(s.Events, s.CPU.Most))
	fastest := rounded(rate(s.Events, s.CPU.Least))
	return fmt.Sprintf("%s to %s in %d rounds", slowest, fastest, s.Rounds)
}

// memory leaves out a peer's memory where that is only the size of the heap that it was given.
func (s Summary) memory() string {
	switch {
	case s.Store != "" && s.Workload != Million:
		return ""
	case s.RedisBytes > 0:
		return megabytes(s.PeakBytes) + ", and Redis " + megabytes(s.RedisBytes)
	}
	return megabytes(s.PeakBytes)
}

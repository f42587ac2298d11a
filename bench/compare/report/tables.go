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

	summaryHeadings := []string{"events for each CPU-second, and how many times that sessionizer takes"}
	for _, engine := range contenders {
		summaryHeadings = append(summaryHeadings, engineTitles[engine])
	}
	writeTable(&out, summaryHeadings, 1, r.summary())
	writeTable(&out, []string{"measure", "measured"}, 2, r.measurements())
	writeTable(&out, detailHeadings, 2, r.details())
	return out.String()
}

func (r *Results) distinctVersions() (versions []string) {
	for _, engine := range contenders {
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

// summary returns a row for each workload, with each engine's rate.
func (r *Results) summary() (rows [][]string) {
	for _, w := range workloads {
		ours := r.best(w, Sessionizer)
		rates := []string{ours.headline()}
		for _, peer := range Peers {
			theirs := r.best(w, peer)
			rate := theirs.headline()
			if x, ok := ratio(ours, theirs); ok {
				rate += fmt.Sprintf(" (%.1f ×)", x)
			}
			rates = append(rates, rate)
		}
		if strings.Join(rates, "") != "" {
			rows = append(rows, append([]string{r.title(w)}, rates...))
		}
	}
	return rows
}

// measurements returns a row for each measure that has been taken and that the summary does not show.
func (r *Results) measurements() (rows [][]string) {
	for _, m := range r.otherMeasures() {
		if m.measured != "" {
			rows = append(rows, []string{m.title, m.measured})
		}
	}
	return rows
}

var detailHeadings = []string{
	"workload",
	"engine",
	"events for each CPU-second",
	"slowest to fastest round",
	"CPU",
	"of that, Redis's",
	"wall time",
	"the broker's CPU",
	"peak resident memory",
	"Redis's memory",
}

// details returns a row for each run.
func (r *Results) details() (rows [][]string) {
	for _, w := range workloads {
		title := r.title(w)
		for _, engine := range append(slices.Clone(contenders), Reader) {
			for _, run := range r.runsOf(w, engine) {
				rows = append(rows, run.details(title))
				title = "" // Only a workload's first row names it.
			}
		}
	}
	return rows
}

// details returns the cells under detailHeadings.
func (r Run) details(workloadTitle string) []string {
	rate := r.headline()
	if r.Outcome == Unfinished || r.Outcome == Slower {
		rate += ": " + r.Note
	}
	var spread string
	if r.Rounds > 1 {
		slowest := float64(r.Events) / r.MostCPU.Seconds()
		fastest := float64(r.Events) / r.LeastCPU.Seconds()
		spread = rounded(slowest) + " to " + rounded(fastest)
	}

	return []string{
		workloadTitle,
		r.Title(),
		rate,
		spread,
		seconds(r.CPU),
		seconds(r.RedisCPU),
		seconds(r.Wall),
		seconds(r.BrokerCPU),
		megabytes(r.PeakBytes),
		megabytes(r.RedisBytes),
	}
}

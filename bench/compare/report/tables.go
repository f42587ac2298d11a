package report

import (
	"fmt"
	"slices"
	"strings"
)

// Markdown returns the whole report.
func (r *Results) Markdown() string {
	var out strings.Builder
	fmt.Fprintf(&out, "On %s, with %s. All commit every %g s.\n\n", r.Machine, r.Servers, r.Commit.Seconds())
	var versions []string
	head := "events for each CPU-second, and how many times that sessionizer takes"
	for _, engine := range contenders {
		head += " | " + engineTitles[engine]
		if version := r.Versions[engine]; version != "" && !slices.Contains(versions, version) {
			versions = append(versions, version)
			fmt.Fprintf(&out, "- %s\n", version)
		}
	}
	if r.Scale != 1 {
		fmt.Fprintf(&out, "\n**Every input is at a scale of %g, so these figures only show that the comparison works.**\n", r.Scale)
	}
	table(&out, head, "---"+strings.Repeat(" | --:", len(contenders)), r.summary())
	table(&out, "measure | measured | target | verdict", "--- | --- | --- | ---", r.targets())
	table(&out, "workload | engine | events for each CPU-second | slowest to fastest round | CPU | of that, Redis's | wall time | the broker's CPU | peak resident memory | Redis's memory",
		"--- | --- | --: | --: | --: | --: | --: | --: | --: | --:", r.details())
	return out.String()
}

func table(out *strings.Builder, head, alignment string, rows [][]string) {
	if len(rows) == 0 {
		return
	}
	fmt.Fprintf(out, "\n| %s |\n| %s |\n", head, alignment)
	for _, row := range rows {
		fmt.Fprintln(out, strings.ReplaceAll("| "+strings.Join(row, " | ")+" |", "  ", " "))
	}
}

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

func (r *Results) details() (rows [][]string) {
	for _, w := range workloads {
		title := r.title(w)
		for _, engine := range append(slices.Clone(contenders), Reader) {
			for _, run := range r.of(w, engine) {
				rate := run.headline()
				spread := ""
				if run.Outcome == Unfinished || run.Outcome == Slower {
					rate += ": " + run.Note
				}
				if run.Rounds > 1 {
					spread = rounded(float64(run.Events)/run.MostCPU.Seconds()) + " to " + rounded(float64(run.Events)/run.LeastCPU.Seconds())
				}
				rows = append(rows, []string{
					title, run.Title(), rate, spread, seconds(run.CPU), seconds(run.RedisCPU), seconds(run.Wall), seconds(run.BrokerCPU),
					megabytes(run.PeakBytes), megabytes(run.RedisBytes),
				})
				title = ""
			}
		}
	}
	return rows
}

package report

import (
	"fmt"
	"strings"
)

// Markdown returns the whole report.
func (r *Results) Markdown() string {
	var out strings.Builder
	fmt.Fprintf(&out, "On %s, with %s. All commit every %g s.\n\n", r.Machine, r.Servers, r.Commit.Seconds())
	for _, engine := range []Engine{Sessionizer, Flink, Streams} {
		if version := r.Versions[engine]; version != "" {
			fmt.Fprintf(&out, "- %s\n", version)
		}
	}
	if r.Scale != 1 {
		fmt.Fprintf(&out, "\n**Every input is at a scale of %g, so these figures only show that the comparison works.**\n", r.Scale)
	}
	table(&out, "events for each CPU-second | sessionizer | Flink | Kafka Streams | against Flink | against Kafka Streams", "--- | --: | --: | --: | --: | --:", r.summary())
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
		rates, ratios := []string{ours.headline()}, make([]string, len(Peers))
		for i, peer := range Peers {
			theirs := r.best(w, peer)
			rates = append(rates, theirs.headline())
			if x, ok := ratio(ours, theirs); ok {
				ratios[i] = fmt.Sprintf("%.1f ×", x)
			}
		}
		if strings.Join(rates, "") != "" {
			rows = append(rows, append(append([]string{r.title(w)}, rates...), ratios...))
		}
	}
	return rows
}

func (r *Results) details() (rows [][]string) {
	for _, w := range workloads {
		title := r.title(w)
		for _, engine := range []Engine{Sessionizer, Flink, Streams, Reader} {
			for _, run := range r.of(w, engine) {
				rate, spread := run.headline(), ""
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

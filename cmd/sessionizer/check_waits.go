package main

import (
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// printWaits says how long after their events the results of run come out, and why.
func printWaits(out io.Writer, cfg *pipeline.Pipeline) {
	fmt.Fprintln(out, "Results wait")
	var least, most time.Duration
	var unbounded []string
	for _, wait := range append(cfg.Job.Waits(), commitWait(cfg)) {
		fmt.Fprint(out, plan.ExplanationItem(wait.Label, wait.Text))
		least += wait.Least
		most += min(wait.Most, timetext.LongestDuration-most)
		if wait.Unbounded != "" && !slices.Contains(unbounded, wait.Unbounded) {
			unbounded = append(unbounded, wait.Unbounded)
		}
	}

	total := "up to " + timetext.FormatDuration(most)
	if least > 0 {
		total = timetext.FormatDuration(min(least, most)) + " to " + timetext.FormatDuration(most)
	}
	total += " after a result's last event"
	for _, wait := range unbounded {
		total += ", plus " + wait
	}
	fmt.Fprint(out, plan.ExplanationItem("in all", total))

	if cfg.Job.HasEarlyPanes() {
		early := "an open window that has changed comes out every " + timetext.FormatDuration(cfg.Job.EarlyInterval)
		fmt.Fprint(out, plan.ExplanationItem("early", early))
	}
	if cfg.Job.Plan.WaitsForTime() {
		fmt.Fprint(out, plan.ExplanationItem("if quiet", describeQuietInput(cfg)))
	}
}

func commitWait(cfg *pipeline.Pipeline) engine.Wait {
	wait := engine.Wait{Label: "commit", Most: cfg.CommitInterval}
	wait.Text = "up to " + timetext.FormatDuration(cfg.CommitInterval) + " (COMMIT_INTERVAL)"
	if shuffles := len(cfg.ShuffledStages(max(2, len(cfg.InputTopics)))); shuffles > 0 {
		wait.Most += time.Duration(shuffles) * cfg.CommitInterval
		wait.Text += ", and as long again for each shuffle"
	}
	return wait
}

func describeQuietInput(cfg *pipeline.Pipeline) string {
	timeout := timetext.FormatDuration(cfg.IdleTimeout)
	switch {
	case cfg.IdleTimeout == 0:
		return "until more events come, since IDLE_TIMEOUT is 0"
	case cfg.AdaptiveIdleTimeout:
		timeout = "at least " + timeout
	}
	return "the clock takes over after " + timeout + " of silence (IDLE_TIMEOUT)"
}

package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/pipeline/tableset"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/tools/replay"
)

const (
	// firstReportAfter is how long a preview with no results stays silent.
	firstReportAfter = 2 * time.Second
	// longPause is how long a partition, or the results, may pause without an explanation.
	longPause = 10 * time.Second
)

// progressReport tells the user why nothing is coming out. It only describes the tasks, and moves nothing.
type progressReport struct {
	runner  *runner
	tables  *tableset.Set
	explain func(string)

	began       time.Time
	due         time.Time
	lastLine    string // since the last result
	lastResults int64  // the count at the last update
}

func newProgressReport(r *runner, tables *tableset.Set, explain func(string), now time.Time) *progressReport {
	return &progressReport{
		runner:  r,
		tables:  tables,
		explain: explain,
		began:   now,
		due:     now.Add(firstReportAfter),
	}
}

// update says why nothing has come out yet, whenever that has changed. Once results have come,
// a pause in them is usual, and gets one line only if a quiet partition causes it.
func (p *progressReport) update(now time.Time) {
	if p.runner.fields.Due(now) {
		p.runner.checkFields()
	}
	if p.runner.results > p.lastResults {
		p.lastResults = p.runner.results
		p.lastLine = ""
		p.due = now.Add(longPause)
	}
	if now.Before(p.due) {
		return
	}

	held := p.held()
	if p.runner.results > 0 {
		unexplainedPause := p.lastLine == "" && held != "" && isQuiet(p.slowest(), now)
		if !unexplainedPause {
			return
		}
	}
	line := fmt.Sprintf("So far %s, with %s. %s", p.summary(), cmp.Or(held, "no open windows"), p.obstacle(now))
	if line != p.lastLine {
		p.lastLine = line
		p.due = now.Add(logging.ThrottleInterval)
		p.explain(strings.TrimSpace(line))
	}
}

// summarize ends a preview, which is complete unless a signal or a failure has cut it short.
func (p *progressReport) summarize(complete bool) {
	p.runner.checkFields()
	p.explain(fmt.Sprintf("%s, in %s", p.summary(), time.Since(p.began).Round(time.Millisecond)))

	held := p.held()
	if held == "" {
		return
	}
	if complete && !p.runner.atLimit() {
		p.explain(fmt.Sprintf("Left at the end: %s. --flush would bring them out.", held))
	} else if p.runner.results == 0 {
		p.explain(fmt.Sprintf("Left at the end: %s.", held))
	}
}

func (p *progressReport) summary() replay.Summary {
	return replay.Summary{Counts: p.runner.counts, Results: p.runner.results}
}

// held names the windows and rows that are yet to come out. It is empty if there are none.
func (p *progressReport) held() string {
	var size operator.Size
	for _, t := range p.runner.set.Tasks() {
		size = size.Plus(t.Stats().Size)
	}
	var parts []string
	if size.Open > 0 {
		parts = append(parts, fmt.Sprintf("%d open windows", size.Open))
	}
	if size.Waiting > 0 {
		parts = append(parts, fmt.Sprintf("%d waiting rows", size.Waiting))
	}
	return strings.Join(parts, " and ")
}

// obstacle names what the results wait for. It is empty if they wait for nothing.
func (p *progressReport) obstacle(now time.Time) string {
	inputs := p.inputTasks()
	for _, t := range inputs {
		if t.Stats().WaitsForSchema {
			return fmt.Sprintf("%s waits for the schema registry.", t.Partition())
		}
	}
	if awaited := p.tables.Awaited(); awaited != "" && slices.ContainsFunc(inputs, (*task.Task).HasUnread) {
		return fmt.Sprintf("Events wait for %s.", awaited)
	}
	if p.held() != "" {
		return p.describeSlowest(now)
	}
	if i := slices.IndexFunc(inputs, (*task.Task).HasUnread); i >= 0 {
		return fmt.Sprintf("%s has more to read; an open transaction or a broker out of reach would block that.",
			inputs[i].Partition())
	}
	if p.runner.counts.Total() == 0 {
		return "The input has no records from SESSIONIZER_START on."
	}
	return ""
}

func (p *progressReport) describeSlowest(now time.Time) string {
	slowest := p.slowest()
	partition := slowest.Partition()
	watermark := slowest.Time().Watermark
	until := "its next event, or for SESSIONIZER_IDLE_TIMEOUT, " + timetext.FormatDuration(slowest.IdleTimeout())
	if slowest.IdleTimeout() == 0 {
		until = "its next event, since SESSIONIZER_IDLE_TIMEOUT is 0"
	}

	switch {
	case watermark == operator.NoWatermark && slowest.HasUnread():
		return fmt.Sprintf("They wait for the first event of %s.", partition)
	case watermark == operator.NoWatermark:
		return fmt.Sprintf("%s has had no event. They wait for %s.", partition, until)
	case isQuiet(slowest, now):
		return fmt.Sprintf("%s is quiet, and holds the watermark at %s. They wait for %s.",
			partition, timetext.String(watermark), until)
	}
	return fmt.Sprintf("They wait for the watermark, which is %s in %s. --until-end --flush does not wait.",
		timetext.String(watermark), partition)
}

func (p *progressReport) inputTasks() []*task.Task {
	isReceiver := func(t *task.Task) bool { return t.Role() == task.Receiver }
	return slices.DeleteFunc(slices.Clone(p.runner.set.Tasks()), isReceiver)
}

// slowest returns the input task that the results wait for. Some task must hold a window or a row.
func (p *progressReport) slowest() *task.Task {
	// With no shuffle, a task that holds nothing holds nothing back.
	holdsNothingBack := func(t *task.Task) bool { return t.Role() == task.Direct && t.Stats().Size.Held() == 0 }
	candidates := slices.DeleteFunc(p.inputTasks(), holdsNothingBack)
	return slices.MinFunc(candidates, func(a, b *task.Task) int {
		return cmp.Compare(a.Time().Watermark, b.Time().Watermark)
	})
}

// isQuiet reports whether a task's watermark has long stood still for lack of events.
func isQuiet(t *task.Task, now time.Time) bool {
	stats := t.Stats()
	return !stats.Idle && !t.HasUnread() && now.Sub(stats.LastArrival) >= longPause
}

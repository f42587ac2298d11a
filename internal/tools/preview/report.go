package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/tools/replay"
)

const (
	// firstWord is how long a preview with no results stays silent.
	firstWord = 2 * time.Second
	// longSilence is how long a partition, or the results, may pause without a word.
	longSilence = 10 * time.Second
	// fieldsGrace is how long a field has to appear, from the first record.
	fieldsGrace = 10 * time.Second
)

// report is what the user has been told.
type report struct {
	began, due    time.Time
	said          string // since the last result
	results       int64  // when last looked at
	firstRecord   time.Time
	fieldsChecked bool
}

func newReport(now time.Time) report { return report{began: now, due: now.Add(firstWord)} }

// reportProgress says why nothing has come out yet, whenever that has changed. Once results
// have, a pause in them is usual, and gets a line only if a quiet partition causes it.
func (v *preview) reportProgress(now time.Time) {
	r := &v.report
	if !r.firstRecord.IsZero() && now.Sub(r.firstRecord) >= fieldsGrace {
		v.checkFields()
	}
	if v.results > r.results {
		r.results, r.said, r.due = v.results, "", now.Add(longSilence)
	}
	if now.Before(r.due) || v.results > 0 && (r.said != "" || v.held() == "" || !v.slowest().quiet(now)) {
		return
	}
	if text := fmt.Sprintf("So far %s, with %s. %s", v.summary(), cmp.Or(v.held(), "no open windows"), v.obstacle(now)); text != r.said {
		r.said, r.due = text, now.Add(logging.ThrottleInterval)
		v.Explain(strings.TrimSpace(text))
	}
}

// checkFields warns, once, of fields that no record has had.
func (v *preview) checkFields() {
	if !v.report.fieldsChecked {
		missing, records := decode.MissingFields(v.worker.Census())
		v.warnings.MissingFields(missing, records)
		v.report.fieldsChecked = records > 0
	}
}

// summarize ends a preview. It is complete unless a signal or a failure cut it short.
func (v *preview) summarize(complete bool) {
	v.checkFields()
	v.Explain(fmt.Sprintf("%s, in %s", v.summary(), time.Since(v.report.began).Round(time.Millisecond)))
	if held := v.held(); held != "" && complete && !v.atLimit() {
		v.Explain(fmt.Sprintf("Left at the end: %s. --flush would bring them out.", held))
	} else if held != "" && v.results == 0 {
		v.Explain(fmt.Sprintf("Left at the end: %s.", held))
	}
}

func (v *preview) summary() replay.Summary {
	return replay.Summary{Counts: v.counts, Results: v.results}
}

// held names what is yet to come out, or is empty.
func (v *preview) held() string {
	var parts []string
	size := v.size()
	if size.Open > 0 {
		parts = append(parts, fmt.Sprintf("%d open windows", size.Open))
	}
	if size.Waiting > 0 {
		parts = append(parts, fmt.Sprintf("%d waiting rows", size.Waiting))
	}
	return strings.Join(parts, " and ")
}

// obstacle names what results wait for, or is empty.
func (v *preview) obstacle(now time.Time) string {
	if i := slices.IndexFunc(v.partitions, func(p *partition) bool { return p.waiting }); i >= 0 {
		return fmt.Sprintf("%s waits for the schema registry.", v.partitions[i])
	}
	if v.held() == "" {
		if i := slices.IndexFunc(v.partitions, (*partition).unread); i >= 0 {
			return fmt.Sprintf("%s has more to read; an open transaction or a broker out of reach would block that.", v.partitions[i])
		} else if v.counts.Total() == 0 {
			return "The input has no records from SESSIONIZER_START on."
		}
		return ""
	}
	slowest := v.slowest()
	watermark := slowest.clock.Time().Watermark
	until := fmt.Sprintf("its next event, or for SESSIONIZER_IDLE_TIMEOUT, %s", timetext.FormatDuration(v.cfg.IdleTimeout))
	if v.cfg.IdleTimeout == 0 {
		until = "its next event, since SESSIONIZER_IDLE_TIMEOUT is 0"
	}
	switch {
	case watermark == operator.NoWatermark && slowest.unread():
		return fmt.Sprintf("They wait for the first event of %s.", slowest)
	case watermark == operator.NoWatermark:
		return fmt.Sprintf("%s has had no event. They wait for %s.", slowest, until)
	case slowest.quiet(now):
		return fmt.Sprintf("%s is quiet, and holds the watermark at %s. They wait for %s.", slowest, timetext.String(watermark), until)
	}
	return fmt.Sprintf("They wait for the watermark, which is %s in %s. --until-end --flush does not wait.", timetext.String(watermark), slowest)
}

// slowest returns the partition that results wait for. Something must be held.
func (v *preview) slowest() *partition {
	// With no shuffle, a partition that holds nothing holds nothing back.
	waitedFor := slices.DeleteFunc(slices.Clone(v.partitions), func(p *partition) bool { return v.shuffle == nil && p.state.Size().Held() == 0 })
	return slices.MinFunc(waitedFor, func(a, b *partition) int { return cmp.Compare(a.clock.Time().Watermark, b.clock.Time().Watermark) })
}

// quiet reports whether the partition's time has long stood still for lack of events.
func (p *partition) quiet(now time.Time) bool {
	return !p.idle && !p.unread() && now.Sub(p.arrived) >= longSilence
}

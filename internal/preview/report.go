package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/notice"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/replay"
	"github.com/sessionizer/sessionizer/internal/timetext"
)

const (
	// firstWord is how long a preview with no results stays silent.
	firstWord = 2 * time.Second
	// fieldsGrace is how long a field has to appear, from the first record.
	fieldsGrace = 10 * time.Second
)

// report is what the user has been told.
type report struct {
	began, due    time.Time
	said          string
	firstRecord   time.Time
	fieldsChecked bool
}

func newReport(now time.Time) report { return report{began: now, due: now.Add(firstWord)} }

// reportProgress says why nothing has come out yet, whenever that has changed.
func (v *preview) reportProgress(now time.Time) {
	r := &v.report
	if !r.firstRecord.IsZero() && now.Sub(r.firstRecord) >= fieldsGrace {
		v.checkFields()
	}
	if v.results > 0 || now.Before(r.due) {
		return
	}
	if text := fmt.Sprintf("So far %s, with %s. %s", v.summary(), cmp.Or(v.held(), "no open windows"), v.obstacle()); text != r.said {
		r.said, r.due = text, now.Add(notice.Interval)
		v.Explain(strings.TrimSpace(text))
	}
}

// checkFields warns, once, of fields that no record has had.
func (v *preview) checkFields() {
	if !v.report.fieldsChecked {
		missing, records := format.MissingFields(v.worker.Census())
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
func (v *preview) obstacle() string {
	if v.held() == "" {
		if i := slices.IndexFunc(v.partitions, (*partition).unread); i >= 0 {
			return fmt.Sprintf("%s has more to read; an open transaction or a broker out of reach would block that.", v.partitions[i])
		} else if v.counts.Total() == 0 {
			return "The input has no records from SESSIONIZER_START on."
		}
		return ""
	}
	// With no shuffle, a partition that holds nothing holds nothing back.
	waitedFor := slices.DeleteFunc(slices.Clone(v.partitions), func(p *partition) bool { return v.shuffle == nil && p.state.Size().Held() == 0 })
	slowest := slices.MinFunc(waitedFor, func(a, b *partition) int { return cmp.Compare(a.clock.Time().Watermark, b.clock.Time().Watermark) })
	switch watermark := slowest.clock.Time().Watermark; {
	case watermark != operator.NoWatermark:
		return fmt.Sprintf("They wait for the watermark, which is %s in %s. --until-end --flush does not wait.", timetext.String(watermark), slowest)
	case slowest.unread():
		return fmt.Sprintf("They wait for the first event of %s.", slowest)
	case v.cfg.IdleTimeout == 0:
		return fmt.Sprintf("%s has had no event, and with SESSIONIZER_IDLE_TIMEOUT=0 they wait for one.", slowest)
	}
	return fmt.Sprintf("%s has had no event, so they wait for SESSIONIZER_IDLE_TIMEOUT, %s.", slowest, timetext.FormatDuration(v.cfg.IdleTimeout))
}

package querytest

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// advanceStep moves the watermark: to a time, by a duration, or past every window.
type advanceStep struct {
	line int
	text string
}

func parseAdvance(e entry) (step, error) {
	if resolve(e.value).Kind == yaml.MappingNode {
		entries := entriesOf(e.value)
		if len(entries) != 1 || !slices.Contains([]string{"to", "by", "watermark"}, normalKey(entries[0].name)) {
			return nil, findingAt(e.key.Line, "advance takes a time, a duration or end, as in \"- advance: 30m\"")
		}
		e = entries[0]
	}
	text, err := e.text()
	return &advanceStep{line: e.key.Line, text: strings.TrimSpace(text)}, err
}

func (a *advanceStep) run(r *scriptRun) error {
	r.line = a.line
	if strings.EqualFold(a.text, "end") {
		return r.checkStop(r.driver.flush())
	}
	to, err := a.target(r.driver)
	if err != nil {
		return err
	}
	r.driver.advance(to)
	return r.checkStop(r.driver.settle())
}

// target returns the new watermark. A duration counts from the newest event, or from the watermark if that is later.
func (a *advanceStep) target(d *driver) (int64, error) {
	if length, err := timetext.ParseDuration(strings.TrimPrefix(a.text, "+")); err == nil {
		from := max(d.newest, d.watermark())
		if from == operator.NoWatermark {
			return 0, findingAt(a.line, "no event has had a time yet, so there is nothing to add %s to", a.text)
		}
		return min(from+length.Microseconds(), timetext.Latest), nil
	}

	to, isTime := value.String(a.text).TimestampIn(d.job.TimeFormat)
	if !isTime {
		return 0, findingAt(a.line, "advance takes a time, a duration such as 30m, or end, and not %.80q", a.text)
	}
	// A duration with no unit reads as a time in 1970, which would move the watermark past nothing.
	if _, isNumber := literalOf(a.text); isNumber && to+365*timetext.Day < d.newest {
		return 0, findingAt(a.line, "%s reads as the time %s, long before the events; a duration needs a unit, as in %[1]ss",
			a.text, timetext.String(to))
	}
	if to < d.watermark() {
		return 0, findingAt(a.line, "the watermark is at %s already, and cannot go back to %s",
			timetext.String(d.watermark()), timetext.String(to))
	}
	return to, nil
}

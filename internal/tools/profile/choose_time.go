package profile

import (
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/config"
)

// epochUnits names the units of epoch numbers, by their nanoseconds.
var epochUnits = map[int64]string{1e9: "seconds", 1e6: "milliseconds", 1e3: "microseconds", 1: "nanoseconds"}

// chooseTime ranks the fields that hold times, and takes the likeliest or the one that the user has named.
func (p *Profile) chooseTime(options Options) error {
	p.times = p.survey.judgeTimes()
	if options.Time != "" {
		f, err := p.survey.find(options.Time, "--time")
		if err != nil {
			return err
		}
		if f.times.best().count == 0 && f.joined != nil {
			f = f.joined
		}
		if f.times.best().count == 0 {
			return config.Errorf("--time: no value of %s reads as a time; %s", f.label(), formatAdvice(f.times.dates > 0))
		}
		named := candidate{field: f, score: 1, reasons: []string{describeTimes(f.times.best())}}
		p.times = withNamed(p.times, named, "--time")
	}

	if len(p.times) == 0 || p.times[0].score == 0 {
		hasDates := len(p.times) > 0 && p.times[0].field.times.dates > 0
		return fmt.Errorf("no field looks like the events' time; %s. --time FIELD names it, and %s",
			p.survey.listFields(), formatAdvice(hasDates))
	}

	chosen := p.times[0].field
	if rival, isAmbiguous := chosen.times.rival(); isAmbiguous {
		return fmt.Errorf("the times in %s could have the day or the month first; "+
			"set SESSIONIZER_TIME_FORMAT to '%s' or to '%s'", chosen.label(), chosen.times.best().format, rival)
	}
	if tally := chosen.times.best(); tally.serials == tally.count {
		return fmt.Errorf("the numbers in %s look like a spreadsheet's count of days; format the column as a date and a "+
			"time, and export it again. If they are seconds, set SESSIONIZER_TIME_FORMAT=unix_s", chosen.label())
	}
	p.time = &p.times[0]
	return nil
}

func formatAdvice(hasDates bool) string {
	if hasDates {
		return "SESSIONIZER_TIME_FORMAT=%Y-%m-%d reads dates with no time of day"
	}
	return "SESSIONIZER_TIME_FORMAT takes a pattern such as '%Y%m%d %H%M%S'"
}

// judgeTimes returns a candidate for each field that holds times or dates, the likeliest first.
func (s *survey) judgeTimes() (candidates []candidate) {
	fields := slices.Concat(s.fields, s.joined)
	var mostValues int64
	for _, f := range fields {
		if holdsTimes(f) {
			mostValues = max(mostValues, f.values.distinct())
		}
	}

	for _, f := range fields {
		if holdsTimes(f) {
			candidates = append(candidates, s.judgeTime(f, mostValues))
		} else if f.values.isMostly(f.times.dates) {
			candidates = append(candidates, ruledOut(f, "dates with no time of day"))
		}
	}
	rank(candidates)
	return candidates
}

// holdsTimes reports whether most of a field's values are times. Any number reads as one, so numbers count only if
// they are recent epochs and no ids, or if the field has the very name of a time.
func holdsTimes(f *field) bool {
	tally := f.times.best()
	switch {
	case !f.values.isMostly(tally.count):
		return false
	case !f.values.isMostly(tally.numbers):
		return true
	case f.values.isMostly(tally.unlikely):
		return timeHint(f).weight >= strongTimeWeight
	}
	isID := idWords.has(f.ownWords().last()) || keyHint(f).weight >= strongKeyWeight
	return !isID
}

// judgeTime judges a field that holds times. mostValues is the most distinct values that any such field has.
func (s *survey) judgeTime(f *field, mostValues int64) candidate {
	name := timeHint(f)
	if name.weight == 0 {
		return ruledOut(f, name.reason)
	}
	tally := f.times.best()
	share := s.share(f, tally.count)

	c := candidate{field: f, score: 1}
	c.weigh(name.weight, name.reason)
	c.weigh(1+tally.orderliness()/2, describeTimes(tally))
	c.weigh(share, presence(share))

	// A time that belongs to a person or a batch, and not to the event, has fewer values than the event's.
	variety := float64(f.values.distinct()) / float64(mostValues)
	if variety < 0.5 {
		c.weigh(0.4+variety, "fewer values")
	}
	if f.values.isMostly(tally.midnights) {
		c.weigh(0.4, "mostly at midnight")
	}
	if f.values.isMostly(tally.unlikely) {
		c.weigh(0.1, "far from the present")
	} else if f.values.isMostly(tally.numbers) && name.reason == "" {
		c.weigh(0.5, "")
	}
	if f.clock != nil { // what looks like a time of day may be a duration
		c.weigh(0.6, "in two columns")
	}
	if f.array != nil {
		c.weigh(0.6, "in an array")
	}
	return c
}

// describeTimes says how times are written.
func describeTimes(tally timeTally) string {
	form := "timestamps"
	if tally.format.IsPattern() {
		form = "written as " + tally.format.String()
	} else if 2*tally.numbers > tally.count {
		form = "epoch " + epochUnits[tally.tick]
	}
	if tally.zoneless > 0 {
		form += ", read as " + tally.format.Zone().String()
	}
	return form
}

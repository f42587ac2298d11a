package profile

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

const (
	// A number is likely to be an epoch only if it reads as a time from 1990 to a year from now.
	earliestEpoch = 631152000 * timetext.Second
	epochLead     = 366 * timetext.Day

	// patternTrials is how many of a field's values are tried with every pattern. Later values are read only with the
	// patterns that have fitted.
	patternTrials = 64

	// Most fields hold no times, and failing to read one is slow. So a field that has had no time among its first
	// triedValues has only one value in sampleStride tried, until one is a time.
	triedValues  = 4096
	sampleStride = 61
)

// patterns returns the ways in which spreadsheets and logs write times, and which the format auto does not read.
var patterns = sync.OnceValue(func() (formats []timetext.Format) {
	names := []string{"%d/%b/%Y:%H:%M:%S %z", "%a, %d %b %Y %H:%M:%S %z", "%a, %d %b %Y %H:%M:%S GMT"}
	dates := []string{
		"%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y", "%d.%m.%y", "%Y/%m/%d",
		"%d %b %Y", "%d-%b-%Y", "%d-%b-%y", "%b %d, %Y", "%d %B %Y", "%B %d, %Y",
	}
	for _, date := range dates {
		for _, clock := range []string{"%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p"} {
			names = append(names, date+" "+clock)
		}
	}

	for _, name := range names {
		f, err := timetext.ParseFormat(name)
		if err != nil {
			panic(err)
		}
		formats = append(formats, f)
	}
	return formats
})

// timeTally has the figures of the values of one field that one format reads as times.
type timeTally struct {
	format timetext.Format
	count  int64
	// These count the times that were numbers, the numbers that are unlikely to be epochs, the times with no zone, and
	// the times at midnight.
	numbers, unlikely, zoneless, midnights int64
	serials                                int64 // the unlikely numbers that could be a spreadsheet's days
	// rises and falls count the times that were after and before the previous one.
	rises, falls int64
	previous     int64
	// checksum differs between two formats that have read the same values as different times.
	checksum int64
	// tick is the nanoseconds in one unit of the last number.
	tick int64
}

// add reports whether the format reads the value.
func (t *timeTally) add(v value.Value, now int64) bool {
	reading, ok := v.ReadTime(t.format)
	if !ok {
		return false
	}
	at := reading.First

	if whole, isNumber := asEpoch(v, t.format); isNumber {
		t.numbers++
		t.tick = t.format.Tick(whole)
		if t.format.IsAuto() && (at < earliestEpoch || at > now+epochLead) {
			t.unlikely++
		}
		if t.format.IsAuto() && format.IsDayCount(v) {
			t.serials++
		}
	}
	if reading.Zoneless {
		t.zoneless++
	}
	if at%timetext.Day == 0 {
		t.midnights++
	}
	if t.count > 0 && at > t.previous {
		t.rises++
	}
	if t.count > 0 && at < t.previous {
		t.falls++
	}

	t.previous = at
	t.checksum += at
	t.count++
	return true
}

// asEpoch returns the whole number that a time was written as, if it was written as a number.
func asEpoch(v value.Value, f timetext.Format) (whole int64, isNumber bool) {
	if f.IsPattern() || strings.Contains(v.Text, ":") {
		return 0, false
	}
	return v.Integer()
}

// orderliness is 1 for times that only rise or only fall, and 0 for times that do both as often.
func (t *timeTally) orderliness() float64 {
	return float64(max(t.rises-t.falls, t.falls-t.rises)) / float64(max(1, t.rises+t.falls))
}

// timeTallies has the figures that tell whether a field could be the time, and in which format.
type timeTallies struct {
	// given is for the format of the Options, and guessed is for the patterns that have read some value.
	given   timeTally
	guessed []timeTally
	trials  int
	dates   int64 // the values that are dates with no time of day
	values  int64
}

func (t *timeTallies) add(v value.Value, options *Options) {
	t.values++
	hasHadTime := t.given.count > 0 || len(t.guessed) > 0 || t.dates > 0
	if !hasHadTime && t.values > triedValues && t.values%sampleStride != 0 {
		return
	}

	t.given.format = options.TimeFormat
	if t.given.add(v, options.Now) || v.Kind != value.KindString {
		return
	}
	if _, isDate := options.TimeFormat.ReadDate(v.Text); isDate {
		t.dates++
		return
	}
	if !options.TimeFormat.IsAuto() || !mayFitPattern(v.Text) {
		return
	}

	fitted := false
	for i := range t.guessed {
		fitted = t.guessed[i].add(v, options.Now) || fitted
	}
	if fitted || t.trials == patternTrials {
		return
	}
	t.trials++
	for _, pattern := range patterns() {
		tally := timeTally{format: pattern.In(options.TimeFormat.Zone())}
		if tally.add(v, options.Now) {
			t.guessed = append(t.guessed, tally)
		}
	}
}

func mayFitPattern(text string) bool {
	return len(text) >= len("1/1/26 1:00") && len(text) <= 40 && strings.Contains(text, ":")
}

// best returns the tally of the format that has read the most values.
func (t *timeTallies) best() timeTally {
	all := append([]timeTally{t.given}, t.guessed...)
	return slices.MaxFunc(all, func(a, b timeTally) int { return cmp.Compare(a.count, b.count) })
}

// rival returns a format that has read as many values as the best one, but as other times.
func (t *timeTallies) rival() (timetext.Format, bool) {
	best := t.best()
	for _, other := range t.guessed {
		if best.format.IsPattern() && other.count == best.count && other.checksum != best.checksum {
			return other.format, true
		}
	}
	return timetext.Format{}, false
}

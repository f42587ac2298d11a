package engine

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// This file says why the format auto does not read an event time.

// roundedEpoch matches a long number as a spreadsheet saves it, with six digits at most.
var roundedEpoch = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d([.,]\d{1,5})?E\+\d\d$`) })

// yearLast matches a time whose date ends in its year. Its groups are the mark within the date, the year, what follows
// that, the seconds, their fraction, and AM or PM.
var yearLast = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\d\d?([-/.])\d\d?[-/.](\d\d|\d{4})(,? )\d\d?:\d\d(:\d\d)?(\.\d+)?( [AP]M)?$`)
})

// spreadsheetFlaw says why a cell of CSV that auto would take for an epoch is none, or returns "".
func (e *eventTimes) spreadsheetFlaw(cell value.Value) string {
	switch {
	case !e.job.TimeFormat.IsAuto():
		return ""
	case e.job.Input.File.HasDayCounts && format.IsDayCount(cell):
		return "it seems to be a spreadsheet's count of days, so give its column the format yyyy-mm-dd hh:mm:ss and " +
			"save the file again, or set SESSIONIZER_TIME_FORMAT=unix_s if it counts seconds"
	case strings.Contains(cell.Text, "E+") && roundedEpoch().MatchString(cell.Text):
		return "a spreadsheet has rounded it to six digits, so use the original file, or save the column with all its digits"
	}
	return ""
}

// adviceOn returns the end of the message about a time that has not been read, which may be empty.
func (e *eventTimes) adviceOn(raw value.Value) string {
	if !e.job.TimeFormat.IsAuto() {
		return ""
	}
	advice := patternAdvice(raw.Text)
	if _, isDate := e.job.TimeFormat.ReadDate(raw.Text); isDate {
		advice = "it has no time of day, so name a pattern, as in SESSIONIZER_TIME_FORMAT=%Y-%m-%d"
	}
	if e.job.Input.Value.Format == format.CSV {
		advice = cmp.Or(advice, e.spreadsheetFlaw(raw))
	}
	if advice == "" {
		return ""
	}
	return "; " + advice
}

// patternAdvice names both patterns that may fit a time whose date ends in its year. It returns "" for other text.
func patternAdvice(text string) string {
	parts := yearLast().FindStringSubmatch(text)
	if parts == nil {
		return ""
	}
	mark := parts[1]
	year := "%Y"
	if len(parts[2]) == len("24") {
		year = "%y"
	}
	clock := "%H:%M"
	if parts[4] != "" {
		clock += ":%S"
	}
	if parts[5] != "" {
		clock += ".%f"
	}
	if parts[6] != "" {
		clock = "%I" + strings.TrimPrefix(clock, "%H") + " %p"
	}

	rest := mark + year + parts[3] + clock
	return fmt.Sprintf("such a date may start with its day or with its month, so set that to '%s' or to '%s'",
		"%d"+mark+"%m"+rest, "%m"+mark+"%d"+rest)
}

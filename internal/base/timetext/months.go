package timetext

import (
	"regexp"
	"strconv"
	"strings"
)

// mostMonths is the most that ParseMonths reads: 100 years, like LongestDuration.
const mostMonths = 1200

var monthsIn = map[string]int{"mo": 1, "mon": 1, "month": 1, "quarter": 3, "y": 12, "year": 12}

var monthsPart = regexp.MustCompile(`^\s*(\d{1,4})\s*([a-z]+)\s*`)

// ParseMonths reads a whole number of months, such as "1 month", "2 quarters" or "1 year 6 months".
func ParseMonths(s string) (months int, ok bool) {
	if s == "" {
		return 0, false
	}
	s = strings.ToLower(s)
	for s != "" {
		part := monthsPart.FindStringSubmatch(s)
		if part == nil {
			return 0, false
		}
		count, _ := strconv.Atoi(part[1]) // the pattern admits only a short number
		unit, isUnit := monthsIn[strings.TrimSuffix(part[2], "s")]
		months += count * unit
		if !isUnit || months > mostMonths {
			return 0, false
		}
		s = s[len(part[0]):]
	}
	return months, true
}

// FormatMonths writes a number of months in the form that ParseMonths reads.
func FormatMonths(months int) string {
	if months == 1 {
		return "1 month"
	}
	return strconv.Itoa(months) + " months"
}

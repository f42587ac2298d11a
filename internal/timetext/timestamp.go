// Package timetext reads and writes times and durations as text. A time is a
// count of microseconds since the Unix epoch.
package timetext

import (
	"strings"
	"time"
)

// Lengths in microseconds.
const (
	Millisecond = 1000
	Second      = 1000 * Millisecond
	Minute      = 60 * Second
	Hour        = 60 * Minute
	Day         = 24 * Hour
)

// The years 1 to 9999, which RFC 3339 can spell. Both bounds are inclusive.
const (
	Earliest = -62135596800 * Second
	Latest   = 253402300800*Second - 1
)

// InRange reports whether t lies between Earliest and Latest.
func InRange(t int64) bool { return t >= Earliest && t <= Latest }

// Append writes t as RFC 3339 in UTC, with no trailing zeros in the fraction.
func Append(dst []byte, t int64) []byte {
	if !InRange(t) {
		return time.UnixMicro(t).UTC().AppendFormat(dst, time.RFC3339Nano)
	}
	year, month, day := time.UnixMicro(t).UTC().Date()
	micros := uint64(t-Earliest) % Day
	seconds, fraction := micros/Second, micros%Second
	dst = append(dst, "0000-00-00T00:00:00.000000"...)
	text := (*[26]byte)(dst[len(dst)-26:])
	put := func(at int, n uint64) { text[at], text[at+1] = byte('0'+n/10), byte('0'+n%10) }
	put(0, uint64(year)/100)
	put(2, uint64(year)%100)
	put(5, uint64(month))
	put(8, uint64(day))
	put(11, seconds/3600)
	put(14, seconds/60%60)
	put(17, seconds%60)
	if fraction == 0 {
		return append(dst[:len(dst)-len(".000000")], 'Z')
	}
	put(20, fraction/10000)
	put(22, fraction/100%100)
	put(24, fraction%100)
	for dst[len(dst)-1] == '0' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, 'Z')
}

// String is Append as a string.
func String(t int64) string { return string(Append(nil, t)) }

// ParseTimestamp reads RFC 3339, also with a space for the T, and with the
// zone as +0100, +01, UTC or absent. Digits below a microsecond are dropped.
func ParseTimestamp(s string) (int64, bool) {
	if len(s) < 19 || s[4] != '-' || s[7] != '-' || s[13] != ':' || s[16] != ':' ||
		(s[10] != 'T' && s[10] != ' ' && s[10] != 't') {
		return 0, false
	}
	century, year, month, day := twoDigits(s[0], s[1]), twoDigits(s[2], s[3]), twoDigits(s[5], s[6]), twoDigits(s[8], s[9])
	hour, minute, second := twoDigits(s[11], s[12]), twoDigits(s[14], s[15]), twoDigits(s[17], s[18])
	if century > 99 || year > 99 || month-1 > 11 || hour > 23 || minute > 59 || second > 60 {
		return 0, false
	}
	year += century * 100
	if year == 0 || day == 0 || day > 28 && day > daysIn(year, month) {
		return 0, false
	}
	return afterSeconds((epochDay(year, month, day)*86400+int64(hour*3600+minute*60+second))*Second, s[19:])
}

// afterSeconds adds the fraction and the zone to a time.
func afterSeconds(t int64, rest string) (int64, bool) {
	if len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') {
		micros, n := fraction(rest[1:])
		if n == 0 {
			return 0, false
		}
		t, rest = t+micros, rest[1+n:]
	}
	if rest == "Z" {
		return t, InRange(t)
	}
	offset, ok := zoneOffset(rest)
	return t - offset, ok && InRange(t-offset)
}

// twoDigits returns more than 99 unless both bytes are digits.
func twoDigits(a, b byte) uint32 {
	if a-'0' > 9 || b-'0' > 9 {
		return 100
	}
	return uint32(a-'0')*10 + uint32(b-'0')
}

var digitWeights = [...]int64{100000, 10000, 1000, 100, 10, 1}

// fraction reads the n digits that start s as millionths.
func fraction(s string) (millionths int64, n int) {
	for ; n < len(s) && s[n]-'0' <= 9; n++ {
		if n < len(digitWeights) {
			millionths += int64(s[n]-'0') * digitWeights[n]
		}
	}
	return millionths, n
}

func zoneOffset(s string) (int64, bool) {
	s = strings.TrimPrefix(s, " ")
	switch s {
	case "", "Z", "z", "UTC", "GMT":
		return 0, true
	}
	var minutes uint32
	switch {
	case len(s) == 3:
	case len(s) == 5:
		minutes = twoDigits(s[3], s[4])
	case len(s) == 6 && s[3] == ':':
		minutes = twoDigits(s[4], s[5])
	default:
		return 0, false
	}
	hours := twoDigits(s[1], s[2])
	offset := int64(hours)*Hour + int64(minutes)*Minute
	if s[0] == '-' {
		offset = -offset
	}
	return offset, hours <= 23 && minutes <= 59 && (s[0] == '+' || s[0] == '-')
}

func daysIn(year, month uint32) uint32 {
	return uint32(epochDay(year+month/12, month%12+1, 1) - epochDay(year, month, 1))
}

// epochDay counts in years that start in March, so that a leap day comes last.
func epochDay(year, month, day uint32) int64 {
	if month <= 2 {
		year, month = year-1, month+12
	}
	const daysBeforeEpoch = 719468
	return int64(year*365+year/4-year/100+year/400+(153*(month-3)+2)/5+day-1) - daysBeforeEpoch
}

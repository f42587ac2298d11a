// Package timetext reads and writes times and durations as text.
//
// A time is a count of microseconds since the Unix epoch, within the years 1 to 9999. A wall time is what a local
// clock shows, counted as if that clock were in UTC. No result depends on the host's clock or its local zone. A
// Format may be shared, but a Reader belongs to one goroutine.
package timetext

import (
	"strconv"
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

// Micros returns n ticks in microseconds, rounded down. A result that would overflow is clamped to a value far
// outside the range of times.
func Micros(n int64, tick time.Duration) int64 {
	if tick < time.Microsecond {
		return time.Unix(0, n*int64(tick)).UnixMicro()
	}
	limit := 1 << 62 / tick.Microseconds()
	return min(max(n, -limit), limit) * tick.Microseconds()
}

// digitPairs holds the two digits of each number below 100. It has 256 entries so that a byte needs no bounds check.
var digitPairs = func() (pairs [256][2]byte) {
	for n := range byte(100) {
		pairs[n] = [2]byte{'0' + n/10, '0' + n%10}
	}
	return pairs
}()

// Append writes t as RFC 3339 in UTC, with no trailing zeros in the fraction.
func Append(dst []byte, t int64) []byte {
	if !InRange(t) {
		return time.UnixMicro(t).UTC().AppendFormat(dst, time.RFC3339Nano)
	}

	year, month, day := time.UnixMicro(t).UTC().Date()
	micros := uint64(t-Earliest) % Day
	seconds := uint32(micros / Second)
	fraction := uint32(micros % Second)

	dst = append(dst, "0000-00-00T00:00:00.000000"...)
	text := (*[26]byte)(dst[len(dst)-26:])
	put := func(at int, n uint32) { *(*[2]byte)(text[at:]) = digitPairs[uint8(n)] }
	put(0, uint32(year)/100)
	put(2, uint32(year)%100)
	put(5, uint32(month))
	put(8, uint32(day))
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

// String returns the text that Append writes.
func String(t int64) string { return string(Append(nil, t)) }

// AppendLocal writes a wall time as Append does, but with no zone.
func AppendLocal(dst []byte, wall int64) []byte {
	dst = Append(dst, wall)
	return dst[:len(dst)-len("Z")]
}

// ParseTimestamp is Format.ParseTimestamp in UTC.
func ParseTimestamp(s string) (int64, bool) { return Format{}.ParseTimestamp(s) }

// ParseTimestamp reads a date and a time of day as the format auto does. Only the Format's zone counts.
func (f Format) ParseTimestamp(s string) (int64, bool) {
	r, ok := f.readTimestamp(s)
	return r.First, ok
}

// readTimestamp reads RFC 3339. The T may be a space, the seconds may be left out, and the
// month, day and hour may have one digit. Digits below a microsecond are dropped.
func (f Format) readTimestamp(s string) (Reading, bool) {
	wall, rest, ok := cutMinute(s)
	if !ok {
		return Reading{}, false
	}
	if strings.HasPrefix(rest, ":") {
		var micros int64
		micros, rest, ok = cutSeconds(rest)
		if !ok {
			return Reading{}, false
		}
		wall += micros
	}
	return f.applySuffix(wall, rest)
}

// cutDate reads the date that starts s, as its midnight in UTC. Hyphens or slashes part the year, month and day.
func cutDate(s string) (midnight int64, rest string, ok bool) {
	if len(s) < len("2006-1-2") || s[4] != '-' && s[4] != '/' {
		return 0, "", false
	}
	century := twoDigits(s[0], s[1])
	year := twoDigits(s[2], s[3])
	month, rest := cutDigits(s[5:])
	if century > 99 || year > 99 || rest == "" || rest[0] != s[4] {
		return 0, "", false
	}
	day, rest := cutDigits(rest[1:])
	midnight, ok = startOfDay(century*100+year, month, day)
	return midnight, rest, ok
}

func startOfDay(year, month, day uint32) (midnight int64, ok bool) {
	if year == 0 || month == 0 || month > 12 || day == 0 {
		return 0, false
	}
	if day > 28 && day > daysIn(year, month) {
		return 0, false
	}
	return epochDay(year, month, day) * Day, true
}

// cutMinute reads the date, hour and minute that start s, as a wall time.
func cutMinute(s string) (wall int64, rest string, ok bool) {
	midnight, rest, ok := cutDate(s)
	if !ok || rest == "" {
		return 0, "", false
	}
	if separator := rest[0]; separator != 'T' && separator != ' ' && separator != 't' {
		return 0, "", false
	}
	hour, rest := cutDigits(rest[1:])
	if hour > 23 || len(rest) < len(":00") || rest[0] != ':' {
		return 0, "", false
	}
	minute := twoDigits(rest[1], rest[2])
	return midnight + int64(hour)*Hour + int64(minute)*Minute, rest[len(":00"):], minute <= 59
}

// cutSeconds reads the seconds after the colon that starts s, and any fraction.
func cutSeconds(s string) (micros int64, rest string, ok bool) {
	if len(s) < len(":00") {
		return 0, "", false
	}
	second := twoDigits(s[1], s[2])
	micros = int64(second) * Second
	rest = s[len(":00"):]
	if len(rest) > 1 && (rest[0] == '.' || rest[0] == ',') {
		millionths, digits := fraction(rest[1:])
		return micros + millionths, rest[1+digits:], second <= 60 && digits > 0
	}
	return micros, rest, second <= 60
}

// cutDigits reads the one or two digits that start s. It returns more than 99 if there is none.
func cutDigits(s string) (n uint32, rest string) {
	switch {
	case s == "" || s[0]-'0' > 9:
		return 100, s
	case len(s) == 1 || s[1]-'0' > 9:
		return uint32(s[0] - '0'), s[1:]
	}
	return twoDigits(s[0], s[1]), s[2:]
}

// applySuffix resolves a wall time by the text that follows it: an offset, a zone's name in brackets, both or
// neither. An offset settles the instant, so a name beside it need not be known. Athena and Trino write a name such
// as Europe/Paris after a space.
func (f Format) applySuffix(wall int64, suffix string) (Reading, bool) {
	offsetText, bracketed, hasBrackets := strings.Cut(suffix, "[")
	if hasBrackets && !strings.HasSuffix(bracketed, "]") {
		return Reading{}, false
	}

	offsetText = strings.TrimPrefix(offsetText, " ")
	if offsetText != "" {
		offset, ok := zoneOffset(offsetText)
		if !ok && !hasBrackets && suffix[0] == ' ' && strings.Contains(offsetText, "/") {
			return f.inNamedZone(wall, offsetText)
		}
		return Instant(wall - offset), ok && InRange(wall-offset)
	}
	if !hasBrackets {
		return f.Local(wall)
	}

	name, _, _ := strings.Cut(bracketed, "]")
	return f.inNamedZone(wall, strings.TrimPrefix(name, "!")) // in RFC 9557, "!" marks a critical suffix
}

func (f Format) inNamedZone(wall int64, name string) (Reading, bool) {
	zone, err := LoadZone(name)
	if err != nil {
		return Reading{}, false
	}
	r, ok := f.In(zone).Local(wall)
	r.Zoneless = false
	return r, ok
}

// readArray reads a date and a time of day as Jackson writes them: [2024,3,1,10,0], then perhaps the seconds and the
// nanoseconds. hasClock is false for a date alone.
func (f Format) readArray(s string) (r Reading, hasClock, ok bool) {
	const (
		dateParts     = 3
		minClockParts = 5
		minYear       = 1000 // so that a short list of small numbers is no date
	)
	if len(s) < len("[2024,3,1]") || s[0] != '[' || s[len(s)-1] != ']' {
		return r, false, false
	}

	limits := [...]uint64{9999, 12, 31, 23, 59, 59, 999_999_999}
	var parts [len(limits)]uint32
	count := 0
	for text := range strings.SplitSeq(s[1:len(s)-1], ",") {
		n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 32)
		if err != nil || count == len(parts) || n > limits[count] {
			return r, false, false
		}
		parts[count] = uint32(n)
		count++
	}
	if count != dateParts && count < minClockParts {
		return r, false, false
	}

	midnight, ok := startOfDay(parts[0], parts[1], parts[2])
	if !ok || parts[0] < minYear {
		return r, false, false
	}
	timeOfDay := int64(parts[3])*Hour + int64(parts[4])*Minute + int64(parts[5])*Second + int64(parts[6])/1000
	r, ok = f.Local(midnight + timeOfDay)
	return r, count > dateParts, ok
}

// twoDigits returns the number that two digits make, or more than 99 unless both bytes are digits.
func twoDigits(a, b byte) uint32 {
	if a-'0' > 9 || b-'0' > 9 {
		return 100
	}
	return uint32(a-'0')*10 + uint32(b-'0')
}

var digitWeights = [...]int64{100000, 10000, 1000, 100, 10, 1}

// fraction reads the digits that start s as the millionths of a fraction. It also returns how many digits there are.
func fraction(s string) (millionths int64, n int) {
	for ; n < len(s) && s[n]-'0' <= 9; n++ {
		if n < len(digitWeights) {
			millionths += int64(s[n]-'0') * digitWeights[n]
		}
	}
	return millionths, n
}

// zoneOffset reads Z, UTC, GMT, +01:00, +0100 or +01.
func zoneOffset(s string) (int64, bool) {
	switch s {
	case "Z", "z", "UTC", "GMT":
		return 0, true
	}

	var minutes uint32
	switch {
	case len(s) == len("+01"):
		minutes = 0
	case len(s) == len("+0100"):
		minutes = twoDigits(s[3], s[4])
	case len(s) == len("+01:00") && s[3] == ':':
		minutes = twoDigits(s[4], s[5])
	default:
		return 0, false
	}

	hours := twoDigits(s[1], s[2])
	offset := int64(hours)*Hour + int64(minutes)*Minute
	if s[0] == '-' {
		offset = -offset
	}
	hasSign := s[0] == '+' || s[0] == '-'
	return offset, hasSign && hours <= 23 && minutes <= 59
}

func daysIn(year, month uint32) uint32 {
	return uint32(epochDay(year+month/12, month%12+1, 1) - epochDay(year, month, 1))
}

// epochDay returns the days from the epoch to a date. It counts in years that start in March, so that a leap day
// comes last.
func epochDay(year, month, day uint32) int64 {
	if month <= 2 {
		year--
		month += 12
	}
	const daysBeforeEpoch = 719468
	return int64(year*365+year/4-year/100+year/400+(153*(month-3)+2)/5+day-1) - daysBeforeEpoch
}

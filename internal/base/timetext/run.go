package timetext

import (
	"encoding/binary"
	"math/bits"
)

// This file reads the times of a whole column, where they have one of the usual forms.

// ReadEpochs reads each number as ReadInt does, if all are times from 1970 on and have one unit. It reports whether
// it has read them.
func (f Format) ReadEpochs(times, numbers []int64) bool {
	if f.pattern || len(numbers) == 0 {
		return false
	}
	lowest := numbers[0]
	highest := numbers[0]
	for _, n := range numbers {
		lowest = min(lowest, n)
		highest = max(highest, n)
	}
	tick := f.Tick(highest)
	if _, ok := f.epoch(highest, 0); !ok || lowest < 0 || f.Tick(lowest) != tick {
		return false
	}

	times = times[:len(numbers)]
	if tick == 1 {
		for i, n := range numbers {
			times[i] = n / 1000
		}
		return true
	}
	micros := tick / 1000
	for i, n := range numbers {
		times[i] = n * micros
	}
	return true
}

// These are the places of the parts of a timestamp that has all its digits.
const (
	clockAt    = len("2006-01-02T")
	fractionAt = len("2006-01-02T15:04:05")
)

// ReadRun reads texts as Read does, for as long as each is RFC 3339 in full and stands for one instant. It returns how
// many it has read. The text for times[i] is text[offsets[i]:offsets[i+1]].
func (r *Reader) ReadRun(times []int64, offsets []int32, text []byte) (read int) {
	if !r.format.IsAuto() {
		return 0
	}
	offsets = offsets[:len(times)+1]
	for i := range times {
		s := text[offsets[i]:offsets[i+1]]
		if len(s) < fractionAt {
			return i
		}
		if !r.isDate || [clockAt]byte(s) != r.date {
			r.readDate(s)
		}
		sinceMidnight, ok := readClock(binary.LittleEndian.Uint64(s[clockAt:]))
		if !ok || !r.isDate {
			return i
		}
		t := r.midnight + sinceMidnight

		suffix := s[fractionAt:]
		if len(suffix) > 1 && suffix[0] == '.' {
			millionths, digits := readFraction(suffix[1:])
			if digits == 0 {
				return i
			}
			t += millionths
			suffix = suffix[1+digits:]
		}

		isUTC := len(suffix) == 1 && suffix[0] == 'Z' || len(suffix) == 0 && r.format.zone == nil
		if !isUTC {
			offset, ok := zoneOffset(string(suffix))
			t -= offset
			if !ok || !InRange(t) {
				return i
			}
		}
		times[i] = t
	}
	return len(times)
}

// readDate notes the date that starts a text, and the separator after it.
func (r *Reader) readDate(s []byte) {
	r.date = [clockAt]byte(s)
	midnight, rest, ok := cutDate(string(r.date[:]))
	r.midnight = midnight
	r.isDate = ok && (rest == "T" || rest == " ")
}

const (
	topBits    = 0x8080808080808080
	zeroDigits = 0x3030303030303030
)

// readClock reads the eight bytes of a time of day such as 15:04:05. It refuses a leap second.
func readClock(word uint64) (micros int64, ok bool) {
	const (
		zeroClock = 0x3030_3a_3030_3a_3030 // 00:00:00
		highest   = 0x0905_00_0905_00_0902 // of each byte's difference from that
	)
	digits := word ^ zeroClock
	tooHigh := (digits + (^uint64(topBits) - highest) | digits) & topBits

	pairs := digits*10 + digits>>8
	hour := pairs & 0xff
	seconds := hour*3600 + (pairs>>24&0xff)*60 + pairs>>48&0xff
	return int64(seconds) * Second, tooHigh == 0 && hour < 24
}

// readFraction is fraction, with no loop for up to seven digits. It may look into the capacity of s.
func readFraction(s []byte) (millionths int64, n int) {
	if cap(s) < 8 {
		return fraction(string(s))
	}
	digits := binary.LittleEndian.Uint64(s[:8]) ^ zeroDigits
	notDigits := (digits + 0x7676767676767676 | digits) & topBits
	n = min(bits.TrailingZeros64(notDigits)/8, len(s))
	if n < 8 {
		digits &= 1<<(8*n&63) - 1
	}
	for n >= 8 && n < len(s) && s[n]-'0' <= 9 {
		n++
	}

	pairs := digits*10 + digits>>8
	return int64((pairs&0xff)*10000 + (pairs>>16&0xff)*100 + pairs>>32&0xff), n
}

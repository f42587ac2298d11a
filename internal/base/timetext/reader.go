package timetext

// Reader reads a stream of times as Format.Read does. Most times share their minute with the time before, so a
// Reader keeps the last minute that it parsed.
type Reader struct {
	format   Format
	prefix   [len("2006-01-02T15:04")]byte // the start of the last timestamp
	isMinute bool                          // whether prefix is a valid date, hour and minute
	minute   Reading                       // the start of that minute, as a time that states no zone
}

// NewReader returns a Reader of the format.
func NewReader(f Format) Reader { return Reader{format: f} }

// Read returns the First and Second instants of the Reading that Format.Read gives.
func (r *Reader) Read(s string) (first, second int64, ok bool) {
	if r.format.IsAuto() && len(s) > len(r.prefix) && s[len(r.prefix)] == ':' {
		if s[:len(r.prefix)] != string(r.prefix[:]) {
			r.readMinute(s[:len(r.prefix)])
		}
		if micros, ok := readMilliseconds(s[len(r.prefix):]); ok && r.isMinute {
			return r.minute.Wall + micros, r.minute.Wall + micros, true
		}
		if micros, rest, ok := cutSeconds(s[len(r.prefix):]); ok && r.isMinute {
			switch wall := r.minute.Wall + micros; {
			case rest == "Z":
				return wall, wall, InRange(wall)
			case rest == "" && micros < Minute:
				return r.minute.First + micros, r.minute.Second + micros, true
			default:
				if reading, ok := r.format.applySuffix(wall, rest); ok {
					return reading.First, reading.Second, true
				}
			}
		}
	}

	reading, ok := r.format.Read(s)
	return reading.First, reading.Second, ok
}

func (r *Reader) readMinute(text string) {
	copy(r.prefix[:], text)
	wall, rest, ok := cutMinute(text)
	minute, inRange := r.format.Local(wall)
	r.minute = minute
	r.isMinute = ok && rest == "" && inRange
}

// readMilliseconds reads the commonest end of a time, such as ":59.821Z", with no loop.
func readMilliseconds(s string) (micros int64, ok bool) {
	if len(s) != len(":00.000Z") || s[3] != '.' || s[7] != 'Z' {
		return 0, false
	}
	second := twoDigits(s[1], s[2])
	hundredths := twoDigits(s[4], s[5])
	last := uint32(s[6] - '0')
	return int64(second*1000+hundredths*10+last) * 1000, second < 60 && hundredths < 100 && last < 10
}

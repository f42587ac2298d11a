package timetext

// Reader is Format.Read for a stream of times, most of which share their minute with the one before.
type Reader struct {
	format Format
	text   [len("2006-01-02T15:04")]byte
	known  bool    // whether that text is a minute
	minute Reading // its start, where it states no zone
}

// NewReader returns a Reader of the format.
func NewReader(f Format) Reader { return Reader{format: f} }

// Read gives the two instants that Format.Read does.
func (r *Reader) Read(s string) (first, second int64, ok bool) {
	if r.format.IsAuto() && len(s) > len(r.text) && s[len(r.text)] == ':' {
		if s[:len(r.text)] != string(r.text[:]) {
			r.readMinute(s[:len(r.text)])
		}
		if micros, ok := readMilliseconds(s[len(r.text):]); ok && r.known {
			return r.minute.Wall + micros, r.minute.Wall + micros, true
		}
		if micros, rest, ok := cutSeconds(s[len(r.text):]); ok && r.known {
			switch wall := r.minute.Wall + micros; {
			case rest == "Z":
				return wall, wall, InRange(wall)
			case rest == "" && micros < Minute:
				return r.minute.First + micros, r.minute.Second + micros, true
			default:
				placed, ok := r.format.place(wall, rest)
				if ok {
					return placed.First, placed.Second, true
				}
			}
		}
	}
	reading, ok := r.format.Read(s)
	return reading.First, reading.Second, ok
}

func (r *Reader) readMinute(text string) {
	copy(r.text[:], text)
	wall, rest, ok := cutMinute(text)
	r.minute, r.known = r.format.Local(wall)
	r.known = r.known && ok && rest == ""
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

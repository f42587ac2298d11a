package timetext

// Reader reads a stream of times as Format.Read does. Most times share their minute with the time before, so a
// Reader keeps the last minute that it parsed.
type Reader struct {
	format   Format
	prefix   [len("2006-01-02T15:04")]byte // the start of the last timestamp
	isMinute bool                          // whether prefix is a valid date, hour and minute
	minute   Reading                       // the start of that minute, as a time that states no zone

	// These are for ReadRun.
	date     [clockAt]byte // the start of the last timestamp
	isDate   bool          // whether date is a valid date and separator
	midnight int64         // the start of that day, as a wall time
}

// NewReader returns a Reader of the format.
func NewReader(f Format) Reader { return Reader{format: f} }

// Read returns the First and Second instants of the Reading that Format.Read gives.
func (r *Reader) Read(s string) (first, second int64, ok bool) {
	if r.format.IsAuto() && len(s) > len(r.prefix) && s[len(r.prefix)] == ':' {
		if s[:len(r.prefix)] != string(r.prefix[:]) {
			r.readMinute(s[:len(r.prefix)])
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

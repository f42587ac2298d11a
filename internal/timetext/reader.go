package timetext

// Reader is Format.Parse for a stream of times, most of which share their minute with the one before.
type Reader struct {
	format Format
	known  bool
	text   [len("2006-01-02T15:04")]byte
	minute int64 // that text, as if in UTC
}

// NewReader returns a Reader of the format.
func NewReader(f Format) Reader { return Reader{format: f} }

// Parse gives what Format.Parse does.
func (r *Reader) Parse(s string) (int64, bool) {
	const seconds = len(r.text) + 1
	if r.format.pattern || r.format.tick != 0 || len(s) < seconds+2 || s[len(r.text)] != ':' {
		return r.format.Parse(s)
	}
	if s[:len(r.text)] != string(r.text[:]) {
		copy(r.text[:], s)
		r.minute, r.known = ParseTimestamp(string(r.text[:]) + ":00")
	}
	if second := twoDigits(s[seconds], s[seconds+1]); r.known && second <= 60 {
		if t, ok := afterSeconds(r.minute+int64(second)*Second, s[seconds+2:]); ok {
			return t, true
		}
	}
	return r.format.Parse(s)
}

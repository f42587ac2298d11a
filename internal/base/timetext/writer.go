package timetext

import (
	"encoding/binary"
	"math/bits"
)

// Writer writes times as Append does. It remembers the last time's date, which the next time usually shares.
// The zero Writer is ready for use.
type Writer struct {
	midnight  int64
	dayLength uint64 // Day, or 0 while no date is remembered
	date      [len("2006-01-02")]byte
}

// Append appends a time in microseconds.
func (w *Writer) Append(dst []byte, t int64) []byte {
	micros := uint64(t - w.midnight)
	if micros >= w.dayLength {
		return w.appendNewDate(dst, t)
	}
	seconds := micros / Second
	fraction := micros % Second

	dst = append(dst, "0000-00-00T00:00:00.000000Z"...)
	text := (*[27]byte)(dst[len(dst)-27:])
	*(*[10]byte)(text[:]) = w.date
	put := func(at int, n uint64) { *(*[2]byte)(text[at:]) = digitPairs[uint8(n)] }
	put(11, seconds/3600)
	put(14, seconds/60%60)
	put(17, seconds%60)
	put(20, fraction/10000)
	put(22, fraction/100%100)
	put(24, fraction%100)

	end := len("2006-01-02T15:04:05")
	if fraction != 0 {
		// The last six bytes of the word are the fraction, so its trailing zero bytes are the zeros to leave out.
		digits := binary.BigEndian.Uint64(text[18:]) ^ 0x303030303030
		end = len("2006-01-02T15:04:05.000000") - bits.TrailingZeros64(digits)/8
	}
	text[end] = 'Z'
	return dst[:len(dst)-len(text)+end+1]
}

func (w *Writer) appendNewDate(dst []byte, t int64) []byte {
	start := len(dst)
	dst = Append(dst, t)
	if InRange(t) {
		w.midnight = t - int64(uint64(t-Earliest)%Day)
		w.dayLength = Day
		copy(w.date[:], dst[start:])
	}
	return dst
}

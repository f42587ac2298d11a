package session

import (
	"encoding/hex"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

func TestAnyBoundsAreReadAsTheyWereWritten(t *testing.T) {
	const farthest = 1 << 61
	times := []int64{-farthest, -farthest / 1000 * 1000, -2000, -1001, -1, 0, 1, 999, 1000, 7000, 1.8e15, farthest}
	for _, gap := range []time.Duration{time.Microsecond, 1500 * time.Microsecond, time.Second, 1e5 * time.Hour} {
		for _, watermark := range append(times, operator.NoWatermark) {
			o := newPlain(windowspec.Session{Gap: gap}, operator.Spec{})
			o.Raise(watermark)
			for i, start := range times {
				for _, end := range times[i+1:] {
					r := wire.NewReader(o.appendBounds(nil, start, end))
					if gotStart, gotEnd := o.readBounds(r); gotStart != start || gotEnd != end || r.End() != nil {
						t.Fatalf("with a gap of %v at %d, [%d, %d) is read as [%d, %d), %v",
							gap, watermark, start, end, gotStart, gotEnd, r.End())
					}
				}
			}
		}
	}
}

// Checkpoints depend on these bytes, so the literals must never change.
func TestBoundsKeepTheirBytes(t *testing.T) {
	for _, c := range []struct {
		first, last, watermark int64
		want                   string
	}{
		{0, 600_000_000, 595_000_001, "809f49904e"},
		{1, 600_000_000, 595_000_001, "ff979abc04feace204"},
		{-3000, -2000, -1999, "0201"},             // the watermark is rounded towards zero
		{5000, 4000, 0, "feffffffffffffffff0108"}, // from a shorter gap
	} {
		o := newPlain(windowspec.Session{Gap: 30 * time.Minute}, operator.Spec{})
		o.Raise(c.watermark)
		if got := hex.EncodeToString(o.appendBounds(nil, c.first, c.last+o.gap)); got != c.want {
			t.Errorf("%+v is written as %s", c, got)
		}
	}
}

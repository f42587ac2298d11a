package session

import (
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

func TestBoundsInWholeMillisecondsTakeFewBytes(t *testing.T) {
	const first = 1_740_000_000_000_000
	last := first + 10*time.Minute.Microseconds()
	o := newPlain(windowspec.Session{Gap: 30 * time.Minute}, operator.Spec{})
	o.Raise(last - 4_999_999)
	if written := o.appendBounds(nil, first, last+o.gap); len(written) != 5 {
		t.Errorf("the bounds are written as %x, want 5 bytes", written)
	}
}

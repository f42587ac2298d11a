package operator

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// NoWatermark is the watermark before any event.
const NoWatermark = math.MinInt64

// NotDue is the watermark at which an operator with no timer has work.
const NotDue = math.MaxInt64

// Shift adds microseconds to a watermark. NoWatermark stays as it is.
func Shift(watermark, by int64) int64 {
	if watermark == NoWatermark {
		return NoWatermark
	}
	return watermark + by
}

// Postpone is Shift for the result of TimeTracker.Due. NotDue stays as it is.
func Postpone(due, by int64) int64 {
	if due > NotDue-by {
		return NotDue
	}
	return Shift(due, by)
}

// Horizon says how far the watermark must go to release what an operator holds. It
// can move on as the watermark does, because only the waiting events can tell
// where their windows end.
type Horizon struct {
	Close  int64 `json:"close"`  // at this watermark every waiting result has come out
	Expire int64 `json:"expire"` // at this watermark no window is held
}

// HorizonAt returns the Horizon whose bounds are both the given watermark.
func HorizonAt(watermark int64) Horizon {
	return Horizon{Close: watermark, Expire: watermark}
}

// Further returns the higher of each bound of two horizons.
func (h Horizon) Further(other Horizon) Horizon {
	return Horizon{
		Close:  max(h.Close, other.Close),
		Expire: max(h.Expire, other.Expire),
	}
}

// Shift adds microseconds to both bounds.
func (h Horizon) Shift(by int64) Horizon {
	return Horizon{
		Close:  Shift(h.Close, by),
		Expire: Shift(h.Expire, by),
	}
}

// Clock is an operator's event time. An operator embeds it for the watermark and
// the expiry of TimeTracker.
type Clock struct {
	watermark int64
	Lateness  int64 // in microseconds
	// restoredExpiry keeps the expiry from going back when the checkpoint was
	// written with a lower lateness.
	restoredExpiry int64

	// unlent has the watermark and the restoredExpiry while those are set by Lend.
	unlent Time
	isLent bool
	// hasJoined says that a restore has read a section with an Origin.
	hasJoined bool

	flushing    bool // see Flusher
	beforeFlush Time // set only while flushing

	// Parking is nil unless earlier stages hold this stage back key by key. See Parker.
	Parking *Parking
}

// NewClock returns a Clock before any event.
func NewClock(lateness time.Duration) Clock {
	return Clock{
		watermark:      NoWatermark,
		Lateness:       lateness.Microseconds(),
		restoredExpiry: NoWatermark,
	}
}

// Watermark implements TimeTracker.
func (c *Clock) Watermark() int64 { return c.watermark }

// Expiry implements TimeTracker.
func (c *Clock) Expiry() int64 {
	// The inner max keeps the subtraction from overflowing.
	return max(c.restoredExpiry, max(c.watermark, NoWatermark+c.Lateness)-c.Lateness)
}

// Raise implements TimeTracker.
func (c *Clock) Raise(watermark int64) {
	if c.isLent {
		c.isLent = false
		c.watermark = c.unlent.Watermark
		c.restoredExpiry = c.unlent.Expiry
	}
	c.watermark = max(c.watermark, watermark)
}

// Lend shows a later time until the next Raise, so that one row is judged by that time while no timer fires.
//
// That serves an operator which has joined the state of partitions that had got to different times. It has the
// earliest of those. A row of another partition must still be late, or correct a pane, as it would have there.
func (c *Clock) Lend(later Time) {
	if later.Watermark <= c.watermark {
		return
	}
	c.unlent = Time{Watermark: c.watermark, Expiry: c.restoredExpiry}
	c.isLent = true
	c.watermark = later.Watermark
	c.restoredExpiry = max(c.restoredExpiry, later.Expiry)
}

// IsLent reports whether the clock shows the time that Lend was given.
func (c *Clock) IsLent() bool { return c.isLent }

// Rewind lowers the watermark and the expiry, and ignores a higher value.
func (c *Clock) Rewind(watermark int64) {
	c.watermark = min(c.watermark, watermark)
	c.restoredExpiry = min(c.restoredExpiry, c.watermark)
}

// SetParking implements Parker.
func (c *Clock) SetParking(parking *Parking) { c.Parking = parking }

// Holds implements TimeTracker for an operator that holds no rows back.
func (c *Clock) Holds() *Holds { return nil }

// ExpiresAt returns the watermark at which a window with the given end expires.
func (c *Clock) ExpiresAt(end int64) int64 {
	if end <= c.restoredExpiry {
		return end
	}
	return end + c.Lateness
}

// HorizonOf returns the Horizon of an operator whose last window ends at lastEnd.
func (c *Clock) HorizonOf(size Size, lastEnd int64) Horizon {
	if size.Held() == 0 {
		return HorizonAt(c.watermark)
	}
	return Horizon{
		Close:  max(lastEnd, c.watermark),
		Expire: max(lastEnd+c.Lateness, c.watermark),
	}
}

// RefuseLate reports a row as late. lateFrom is the lowest expiry at which it is late.
func (c *Clock) RefuseLate(row uint32, lateFrom int64, out *Output) {
	out.Late = append(out.Late, Late{
		Row:       row,
		Since:     min(lateFrom+c.Lateness, c.watermark),
		Watermark: c.watermark,
	})
}

// AppendTime writes the watermark and the expiry.
func (c *Clock) AppendTime(dst []byte) []byte {
	dst = binary.AppendVarint(dst, c.watermark)
	return binary.AppendUvarint(dst, uint64(c.watermark-c.Expiry()))
}

// ReadTime reads what AppendTime wrote.
func (c *Clock) ReadTime(r *wire.Reader) {
	c.ReadWatermark(r)
	c.restoredExpiry = c.watermark - int64(r.Uvarint())
	if c.restoredExpiry > c.watermark {
		r.Fail()
	}
}

// ReadWatermark is ReadTime for a layout in which the expiry is the watermark.
func (c *Clock) ReadWatermark(r *wire.Reader) {
	c.watermark = r.Varint()
	c.restoredExpiry = c.watermark
	if c.watermark > maxTime {
		r.Fail()
	}
}

// readJoining calls read, which sets the clock to a section's time. Where the sections of several operators are
// joined, it then takes the clock back to the earliest of their times.
func (c *Clock) readJoining(section Stored, read func() error) error {
	earliest := Time{Watermark: c.watermark, Expiry: c.restoredExpiry}
	err := read()
	if c.hasJoined {
		c.watermark = min(c.watermark, earliest.Watermark)
		c.restoredExpiry = min(c.restoredExpiry, earliest.Expiry)
	}
	c.hasJoined = section.Origin != OwnChain
	return err
}

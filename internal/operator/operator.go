// Package operator is what every stage's operator has in common: the interface
// that the engine drives, the batches that go in and out, and a table of windows.
//
// Operators are pure: they do no I/O, read no clock and start no goroutine. What they
// yield, early panes aside, is the same for all batch sizes and restores.
// W is the watermark, and the expiry is the highest that W − L has been.
package operator

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/operator/reorder"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// NoWatermark is the watermark before any event.
const NoWatermark = math.MinInt64

// Shift moves a watermark, unless there is none.
func Shift(watermark, by int64) int64 {
	if watermark == NoWatermark {
		return NoWatermark
	}
	return watermark + by
}

// Spec is what an operator needs to know besides its window.
type Spec struct {
	KeyParts   int
	Values     int // the columns of Events.Values
	Aggregates []aggregate.Spec

	Delay, Lateness time.Duration
	Early           bool // whether there will be early panes
	Revises         bool // whether a window can emit more than once
}

// Horizon says how far W must go. It can move on as W does, where it takes the
// waiting events to tell where their windows end.
type Horizon struct {
	Close  int64 `json:"close"`  // for every waiting result to come out
	Expire int64 `json:"expire"` // for no window to be held
}

// Further returns the further of two horizons.
func (h Horizon) Further(other Horizon) Horizon {
	return Horizon{max(h.Close, other.Close), max(h.Expire, other.Expire)}
}

// Shift moves a horizon.
func (h Horizon) Shift(by int64) Horizon { return Horizon{Shift(h.Close, by), Shift(h.Expire, by)} }

// Size counts what an Operator holds.
type Size struct {
	Open    int // windows whose on-time result is yet to come
	Closed  int // windows that a late event can still correct
	Waiting int // rows
	Keys    int // whose state no window bounds
}

// Plus returns the sum of two sizes.
func (s Size) Plus(other Size) Size {
	return Size{Open: s.Open + other.Open, Closed: s.Closed + other.Closed, Waiting: s.Waiting + other.Waiting, Keys: s.Keys + other.Keys}
}

// Held counts what a flush would release.
func (s Size) Held() int { return s.Open + s.Closed + s.Waiting }

// Operator holds one stage's state in one task. One goroutine at a time may call
// its methods, and every method but Restore may be called on a new Operator.
type Operator interface {
	TimeTracker
	Processor
	Checkpointer
	Inspector
}

// TimeTracker is an operator's event time. Times are microseconds since 1970, or
// NoWatermark. The watermark and the expiry never go back.
//
// Raise only records a watermark. The caller then works off the Processor's
// backlog, and after each Apply raises the next stage to Passed.
type TimeTracker interface {
	// Watermark returns the highest watermark that Raise or Apply has been given.
	Watermark() int64
	// Expiry returns the highest that the watermark less the lateness has been. A
	// window whose end is at or below the expiry takes no more events.
	Expiry() int64
	// Raise raises the watermark, and ignores a lower value. It may leave a backlog.
	Raise(watermark int64)
	// Horizon says how far the watermark must go to release what the operator
	// holds. Neither of its bounds is below the watermark.
	Horizon() Horizon
	// Passed returns the next stage's watermark: no result to come has a lower
	// time. The caller asks only an operator that has no lateness and feeds a stage.
	Passed() int64
}

// Processor turns batches of events into results, a bounded amount at a time.
//
// The caller repeats these steps: while Backlog is true, call Apply with no rows;
// otherwise call Apply with the rows that it has not yet dealt with. The caller
// reads the Output after each Apply, because the next Apply overwrites it.
type Processor interface {
	// Backlog reports whether Apply has work to do even with no events.
	Backlog() bool
	// Apply acts on the backlog, then on the events, and raises the watermark as it
	// goes. It stops when the Output is full. It returns how many of the batch's
	// first rows it has dealt with, whether or not in.Rows lists them.
	Apply(in *Events, out *Output) (rows int)
	// BeginEarly asks for an early pane of each open window that has changed since
	// its last pane. It leaves the panes as a backlog.
	BeginEarly()
}

// Checkpointer writes an operator's state as a chain of sections, and reads it back.
//
// The caller may take a checkpoint between any two calls of Apply, even during a
// backlog. Each AppendChanges writes a delta. To let older deltas go, the caller
// calls BeginBase, then SweepBase once before each AppendChanges until the base is
// complete. The sections since BeginBase are then a whole chain.
type Checkpointer interface {
	// ChangedBytes estimates the size of the next section.
	ChangedBytes() int
	// BeginBase starts a base with the next section.
	BeginBase()
	// SweepBase adds about the given number of bytes of unchanged state to the next
	// section, and reports whether that section completes the base.
	SweepBase(bytes int) (complete bool)
	// AppendChanges appends a section with what has changed since the last call.
	AppendChanges(dst []byte) []byte
	// Marked reports whether a section so far may hold values with value.Marks.
	Marked() bool
	// Restore fills a new operator, before any other call. The chain is oldest
	// first, and starts with a base or with an operator's first section. Restore may
	// leave a backlog. After an error the operator must be discarded.
	Restore(chain []Stored) error
}

// Inspector describes an operator's state, for metrics, the memory limit and the
// status page. The caller may use it between any two calls of Apply, and it
// changes no result.
type Inspector interface {
	// Size counts the windows, the waiting rows and the keys. It visits no key.
	Size() Size
	// Bytes estimates the heap that the operator holds. It visits no key.
	Bytes() int
	// Holdings yields all the state, in any number of parts for each key.
	Holdings(yield func(Holding))
	// Show appends a result for each window that a key holds, in order of time, and
	// returns the state of each window.
	Show(encodedKey string, out *Output) []Shown
}

// Stored is a section, and how to read it.
type Stored struct {
	wire.Section
	Migration
}

// Migration is zero unless a section was written with other aggregates.
type Migration struct {
	Accumulators *aggregate.Migration
	Rows         *reorder.Migration
}

// ReadChain calls read for each section of a chain, which must all be of one kind.
func ReadChain(chain []Stored, kind byte, read func(*wire.Reader, Migration) error) error {
	for _, section := range chain {
		if section.Kind != kind {
			return WrongKind(section.Kind)
		}
		if err := read(wire.NewReader(section.Content), section.Migration); err != nil {
			return err
		}
	}
	return nil
}

// WrongKind returns the error for a section that is another operator's.
func WrongKind(kind byte) error {
	return fmt.Errorf("it has a section of kind %d where this query's windows belong", kind)
}

// Clock is an operator's time.
type Clock struct {
	W        int64
	Lateness int64
	Floor    int64 // the expiry as it was restored; L may have been lower then
}

// NewClock returns a Clock before any event.
func NewClock(lateness time.Duration) Clock {
	return Clock{W: NoWatermark, Lateness: lateness.Microseconds(), Floor: NoWatermark}
}

// Watermark implements Operator.
func (c *Clock) Watermark() int64 { return c.W }

// Expiry implements Operator.
func (c *Clock) Expiry() int64 { return max(c.Floor, max(c.W, NoWatermark+c.Lateness)-c.Lateness) }

// Raise implements Operator.
func (c *Clock) Raise(watermark int64) { c.W = max(c.W, watermark) }

// Expires returns the watermark at which a window with this end expires.
func (c *Clock) Expires(end int64) int64 {
	if end <= c.Floor {
		return end
	}
	return end + c.Lateness
}

// HorizonOf returns the Horizon of windows of which the last has this end.
func (c *Clock) HorizonOf(size Size, lastEnd int64) Horizon {
	if size.Held() == 0 {
		return Horizon{c.W, c.W}
	}
	return Horizon{max(lastEnd, c.W), max(lastEnd+c.Lateness, c.W)}
}

// Refuse notes an event that is late from the given expiry on.
func (c *Clock) Refuse(row uint32, expiry int64, out *Output) {
	out.Late = append(out.Late, Late{Row: row, Since: min(expiry+c.Lateness, c.W), Watermark: c.W})
}

// AppendTime writes W and the expiry.
func (c *Clock) AppendTime(dst []byte) []byte {
	return binary.AppendUvarint(binary.AppendVarint(dst, c.W), uint64(c.W-c.Expiry()))
}

// ReadTime undoes AppendTime.
func (c *Clock) ReadTime(r *wire.Reader) {
	c.W = r.Varint()
	c.Floor = c.W - int64(r.Uvarint())
}

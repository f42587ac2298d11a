package operator

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// Spec is what an operator needs to know besides its window.
type Spec struct {
	KeyParts   int // the number of expressions in the key
	Values     int // the number of columns in Events.Values
	Aggregates []aggregate.Spec

	// Delay is how far the watermark trails the events. It only sizes buffers.
	Delay time.Duration
	// Lateness is how far the expiry trails the watermark.
	Lateness time.Duration

	Early   bool // whether there will be early panes
	Revises bool // whether a window can emit more than once; Early implies it

	// InOrder says that no row comes behind the watermark, as in every stage but the first.
	InOrder bool
	// Interleaved says that rows with one time may come in any order of their positions,
	// as they do from a shuffle or from another stage.
	Interleaved bool

	// MaxSlots is the highest slot number that a section of release 6763c9c may have, or 0
	// for any that the format allows. A slot number costs memory for every slot below it, and a
	// small checkpoint can rightly hold a high one after a burst of windows. So only
	// the caller, who knows the memory, can say which numbers are too high.
	MaxSlots int
}

// Operator holds one stage's state in one task. One goroutine at a time may call
// its methods, and every method may be called on a new Operator.
type Operator interface {
	TimeTracker
	Processor
	Checkpointer
	Restorer
	Inspector
}

// TimeTracker is an operator's event time. Times are microseconds since 1970, or
// NoWatermark. The watermark and the expiry go back only through Clock.Rewind and EndFlush.
//
// Raise only records a watermark. The caller then works off the Processor's
// backlog, and after each Apply raises the next stage to OutputWatermark.
type TimeTracker interface {
	Flusher

	// Watermark returns the highest watermark that Raise or Apply has been given.
	Watermark() int64
	// Expiry returns the highest that the watermark less the lateness has been. A
	// window whose end is at or below the expiry takes no more events.
	Expiry() int64
	// Raise raises the watermark, and ignores a lower value. It may leave a backlog.
	Raise(watermark int64)
	// Due returns the lowest watermark at which Raise leaves a backlog, or NotDue.
	Due() int64
	// Horizon says how far the watermark must go to release what the operator
	// holds. Neither of its bounds is below the watermark.
	Horizon() Horizon
	// OutputWatermark returns the next stage's watermark: no result to come has a lower
	// time. The caller asks only an operator that has no lateness and feeds a stage.
	// The results of a key that has a hold are exempt, if later stages follow the Holds.
	OutputWatermark() int64
	// Holds returns the times of the rows that the operator keeps from the next stage
	// after the watermark has passed them, or nil if it never keeps any.
	Holds() *Holds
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
	// Erase drops all that a key holds. For each of the key's panes that could still change, it appends a result
	// that only withdraws the pane. There must be no backlog, as there is none when Apply asks the Gate.
	Erase(encodedKey string, out *Output)
}

// Checkpointer writes an operator's state as a chain of sections, which address that state by key.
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
}

// Restorer fills a new operator, one section at a time. Until FinishRestore, the caller may use only the Flusher
// besides. After an error the operator must be discarded.
//
// The sections are a chain, oldest first, that starts with a base or with an operator's first section. Or they are
// some keys of the bases of several operators: see Stored.Origin.
type Restorer interface {
	// ReadSection applies the next section, and keeps none of its bytes.
	ReadSection(section Stored) error
	// FinishRestore follows the last section. It may leave a backlog.
	FinishRestore() error
}

// Inspector describes an operator's state, for metrics, the memory limit and the
// status page. The caller may use it between any two calls of Apply, and it
// changes no result.
type Inspector interface {
	// Size counts the windows, the waiting rows and the keys. It visits no key.
	Size() Size
	// Bytes estimates the heap that the operator holds. It visits no key.
	Bytes() int
	// SpareBytes estimates the part of Bytes that waits to be reused, and that a restore would not take.
	SpareBytes() int
	// Usage yields all the state, in any number of parts for each key.
	Usage(yield func(KeyUsage))
	// Show appends a result for each window that a key holds, in order of time, and
	// returns the state of each window. It visits no other key.
	Show(encodedKey string, out *Output) []WindowState
	// Waiting counts a key's rows that wait for the watermark.
	Waiting(encodedKey string) int
}

package wire

// The kinds of section in a checkpoint. A changed layout takes a new number.
const (
	EventWatermark     = 1
	SourceTime         = 7
	ShuffleInbox       = 8
	PassedRows         = 13
	EventCursor        = 14
	WatermarkGenerator = 16
	Flushes            = 21
	SeenIDsByKeyGroup  = 28
	InheritedTimes     = 29
	ShuffleFragments   = 30
	ErasedSubjects     = 31
)

// These sections have a header, and then entries that each name a key.
const (
	SessionsByKey          = 22
	RuledSessionsByKey     = 23
	TumblingWindowsByKey   = 24
	SlidingWindowsByKey    = 25
	RunningAggregatesByKey = 26
	WindowFunctionsByKey   = 27
	StitchedEventsByKey    = 32
)

// These sections are only read. Release 6763c9c wrote them, and addressed windows by their slots.
const (
	SessionsNoLateness = 2
	Sessions           = 3
	BufferedSessions   = 4
	WaitingRows        = 5 // nested inside another section
	SeenIDs            = 6
	TumblingWindows    = 9
	SlidingWindows     = 10
	RunningKeys        = 11
	WindowFunctions    = 12
	Marks              = 15 // an empty section, which says that the other sections may have marks
)

// Kinds lists the kinds of section.
var Kinds = []byte{
	EventWatermark, SourceTime, ShuffleInbox, PassedRows, EventCursor, WatermarkGenerator, Flushes, SeenIDsByKeyGroup,
	InheritedTimes, ShuffleFragments, ErasedSubjects,
	SessionsByKey, RuledSessionsByKey, TumblingWindowsByKey, SlidingWindowsByKey, RunningAggregatesByKey,
	WindowFunctionsByKey, StitchedEventsByKey,
	SessionsNoLateness, Sessions, BufferedSessions, WaitingRows, SeenIDs, TumblingWindows, SlidingWindows, RunningKeys,
	WindowFunctions, Marks,
}

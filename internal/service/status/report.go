package status

import (
	"strconv"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Instant is a time in Unix microseconds, or Never.
type Instant int64

// Never is null in JSON, and is before every other Instant.
const Never Instant = operator.NoWatermark

// At returns the Instant of a time.
func At(t time.Time) Instant { return Instant(t.UnixMicro()) }

// MarshalJSON writes a time in the format that results use.
func (i Instant) MarshalJSON() ([]byte, error) {
	if i == Never {
		return []byte("null"), nil
	}
	text := timetext.Append([]byte{'"'}, int64(i))
	return append(text, '"'), nil
}

// Count is an offset or a number of offsets, or Unknown.
type Count int64

// Unknown is null in JSON.
const Unknown Count = -1

// MarshalJSON implements json.Marshaler.
func (c Count) MarshalJSON() ([]byte, error) {
	if c == Unknown {
		return []byte("null"), nil
	}
	return strconv.AppendInt(nil, int64(c), 10), nil
}

// Pipeline is the settings that the page shows. They do not change while the replica runs.
type Pipeline struct {
	Version         string   `json:"version"`
	Group           string   `json:"group"`
	Instance        string   `json:"instance"`
	InputTopics     []string `json:"input_topics"`
	OutputTopic     string   `json:"output_topic"`
	DeadLetterTopic string   `json:"dead_letter_topic"`
	Query           string   `json:"query"`
	Plan            string   `json:"plan"`
	ShowsSessions   bool     `json:"shows_sessions"`
}

// Phase is how far a replica has got in starting up.
type Phase string

// The phases.
const (
	Starting  Phase = "starting"  // waiting for the servers and the topics
	Joining   Phase = "joining"   // waiting for the consumer group to assign partitions
	Restoring Phase = "restoring" // loading the state of those partitions
	Running   Phase = "running"
)

// Snapshot is the main loop's view at one moment.
type Snapshot struct {
	Taken      Instant     `json:"updated"`
	Phase      Phase       `json:"phase"`
	State      State       `json:"state"`
	Time       Diagnosis   `json:"time"`
	Throttling Throttling  `json:"throttling"`
	Partitions []Partition `json:"partitions"`
}

// Throttling is how the brokers' quotas and speed hold this replica back.
type Throttling struct {
	// Traffic lists what the brokers have throttled lately, among "write", "fetch" and "other".
	Traffic      []string `json:"traffic"`
	BarrierLimit int      `json:"barrier_limit_bytes"`
}

// State is what this replica's tasks hold.
type State struct {
	OpenWindows   int   `json:"open_windows"`
	ClosedWindows int   `json:"closed_windows"`
	WaitingEvents int   `json:"waiting_events"`
	RunningKeys   int   `json:"running_keys"`
	SplitKeys     int   `json:"split_keys"`
	Bytes         int64 `json:"bytes"`
	MemoryLimit   int64 `json:"memory_limit_bytes"`
	MemoryShort   bool  `json:"memory_short"`
}

// report is the body of /status.
type report struct {
	Pipeline
	Now     Instant `json:"now"`
	Started Instant `json:"started"`
	Snapshot
	LastCommit    Instant          `json:"last_commit"`
	Records       map[string]int64 `json:"records"`
	Results       int64            `json:"results"`
	Throughput    throughputReport `json:"throughput"`
	Tables        []Table          `json:"tables"`
	Rejects       []rejectReport   `json:"rejects"`
	Rejecting     *rejectingReport `json:"rejecting"`
	MissingFields []MissingField   `json:"missing_fields"`
	Warnings      []warning        `json:"warnings"`
	Sessions      []sessionReport  `json:"sessions,omitzero"`
}

// ellipsis ends text that has been truncated.
const ellipsis = "…"

// truncate bounds text that comes from events. A character that is cut in two shows as U+FFFD.
func truncate[T string | []byte](text T, maxBytes int) string {
	if len(text) <= maxBytes {
		return string(text)
	}
	return string(text[:maxBytes]) + ellipsis
}

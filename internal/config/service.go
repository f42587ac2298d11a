package config

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
)

// serviceSettings say how the service shuffles, commits and keeps its state.
type serviceSettings struct {
	Shuffle           Shuffle          `envconfig:"SESSIONIZER_SHUFFLE" default:"auto" desc:"Whether events are routed by key through an internal topic: 'auto', 'always' or 'never'. With 'never', you vouch that each key lives in one partition." see:"[the shuffle](operating.md#the-shuffle)"`
	ShufflePartitions partitionCount   `envconfig:"SESSIONIZER_SHUFFLE_PARTITIONS" unset:"as many as the input has, up to 64" desc:"The number of partitions of a shuffle topic, from 1 to 4,096. The setting counts only when that topic is created."`
	CommitInterval    positiveDuration `envconfig:"SESSIONIZER_COMMIT_INTERVAL" default:"500ms" desc:"The time between commits. A closed session waits about that long at most to be written, or twice as long after a shuffle. Where several replicas share a shuffle, the first results after a lull can wait up to a second more. In a backlog, commits also come whenever enough has gathered, and as soon as it has been read."`
	StateBackup       boolean          `envconfig:"SESSIONIZER_STATE_BACKUP" default:"true" desc:"Whether checkpoints are copied into the journal topic, from which the service refills a Redis that has lost them."`
	LivePrefix        string           `envconfig:"SESSIONIZER_LIVE_PREFIX" desc:"The start of the Redis keys under which an application finds each key's newest open window. Without it, no such keys are written."`
	Accept            changeList       `envconfig:"SESSIONIZER_ACCEPT" desc:"The changes after which the service goes on with its state, with commas between them: 'aggregates', 'window', 'output', 'topics', 'partitions', 'own-offsets', 'offsets', 'lost-records' or 'new-topic'." see:"[what must be accepted](operating.md#what-must-be-accepted)"`
	MemoryLimit       memoryLimit      `envconfig:"SESSIONIZER_MEMORY_LIMIT" unset:"the container's limit" desc:"The most memory that the service may use: a size of 64 MiB or more, such as '2GiB' or '512Mi', or 'off'. Near the limit the service slows down, and at the limit its largest task waits." see:"[memory](operating.md#memory)"`
}

func (s *serviceSettings) apply(cfg *Config) {
	cfg.Shuffle = s.Shuffle
	cfg.ShufflePartitions = int(s.ShufflePartitions)
	cfg.CommitInterval = time.Duration(s.CommitInterval)
	cfg.StateBackup = bool(s.StateBackup)
	cfg.LivePrefix = s.LivePrefix
	cfg.accepted = s.Accept
	cfg.MemoryLimit = int64(s.MemoryLimit)
}

// Shuffle says when the input's rows are routed by key through an internal topic.
type Shuffle string

// The values of SHUFFLE.
const (
	ShuffleAuto   Shuffle = "auto"
	ShuffleNever  Shuffle = "never"
	ShuffleAlways Shuffle = "always"
)

// Decode implements envconfig.Decoder.
func (s *Shuffle) Decode(text string) error {
	return choose(s, text, ShuffleAuto, ShuffleNever, ShuffleAlways)
}

// MaxShufflePartitions is the most partitions that a shuffle topic may be given.
const MaxShufflePartitions = 4096

// partitionCount is the number of partitions of a shuffle topic.
type partitionCount int

func (c *partitionCount) Decode(text string) error {
	count, err := strconv.Atoi(text)
	if err != nil || count < 1 || count > MaxShufflePartitions {
		return invalid(text, fmt.Sprintf("use a whole number from 1 to %d", MaxShufflePartitions))
	}
	*c = partitionCount(count)
	return nil
}

// Change is a change to a pipeline or its input that stops the service, unless the user accepts it.
type Change string

// The changes. docs/operating.md says what accepting each of them does.
const (
	ChangedAggregates Change = "aggregates"
	ChangedWindow     Change = "window"
	ChangedOutput     Change = "output"
	ChangedTopics     Change = "topics"
	AddedPartitions   Change = "partitions"
	OwnOffsets        Change = "own-offsets"
	ChangedOffsets    Change = "offsets"
	LostRecords       Change = "lost-records"
	NewTopic          Change = "new-topic"
)

var allChanges = []Change{
	ChangedAggregates, ChangedWindow, ChangedOutput, ChangedTopics, AddedPartitions, OwnOffsets, ChangedOffsets,
	LostRecords, NewTopic,
}

// Accepts reports whether the service goes on with its state after a change.
func (c *Config) Accepts(change Change) bool { return slices.Contains(c.accepted, change) }

// changeList holds the changes that the user accepts.
type changeList []Change

func (l *changeList) Decode(text string) error {
	names := splitList(text)
	*l = make(changeList, len(names))

	var mistakes []error
	for i, name := range names {
		mistakes = append(mistakes, choose(&(*l)[i], name, allChanges...))
	}
	return errors.Join(mistakes...)
}

// The values of Config.MemoryLimit that are not sizes.
const (
	ContainerMemory = 0
	UnlimitedMemory = math.MaxInt64
)

// minMemoryBytes is what the service needs with next to no state.
const minMemoryBytes = 64 << 20

// memoryLimit is a number of bytes, or UnlimitedMemory. The zero memoryLimit is ContainerMemory.
type memoryLimit int64

func (m *memoryLimit) Decode(text string) error {
	if text == "0" || strings.EqualFold(text, "off") {
		*m = UnlimitedMemory
		return nil
	}

	bytes, ok := parseSize(text, minMemoryBytes, math.MaxInt64)
	if !ok {
		return invalid(text, "use a size of 64MiB or more, with its unit, or off")
	}
	*m = memoryLimit(bytes)
	return nil
}

package config

import (
	"math"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
)

// Change is one that stops the service unless the user accepts it.
type Change string

// The changes. docs/operating.md says what accepting each does.
const (
	ChangedAggregates Change = "aggregates"
	ChangedOutput     Change = "output"
	AddedPartitions   Change = "partitions"
	ChangedOffsets    Change = "offsets"
	LostRecords       Change = "lost-records"
	NewTopic          Change = "new-topic"
)

// Accepts reports whether the service goes on after a change, with its state.
func (c *Config) Accepts(change Change) bool { return slices.Contains(c.accepted, change) }

func (v *validator) accepted(text string) (changes []Change) {
	for _, name := range list(text) {
		changes = append(changes, choice(v, "ACCEPT", name, ChangedAggregates, ChangedOutput, AddedPartitions, ChangedOffsets, LostRecords, NewTopic))
	}
	return changes
}

// The values of Config.MemoryLimit that are no size.
const (
	ContainerMemory = 0
	UnlimitedMemory = math.MaxInt64
)

// leastMemory is what the service needs with next to no state.
const leastMemory = 64 << 20

func (v *validator) memoryLimit(text string) int64 {
	switch strings.ToLower(text) {
	case "":
		return ContainerMemory
	case "0", "off":
		return UnlimitedMemory
	}
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes < leastMemory || bytes > math.MaxInt64 {
		v.wrong("MEMORY_LIMIT", text, "use a size of 64MiB or more, with its unit, or off")
	}
	return int64(bytes)
}

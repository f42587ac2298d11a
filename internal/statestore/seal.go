package statestore

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Seal is the part of a Pointer that says that a rescale has begun and not ended. No replica may run a task whose
// pointer has one. It holds all that a later rescale needs to end this one from the journal alone.
type Seal struct {
	Partitions int32    `json:"partitions"` // that the shuffles are to have
	Chain      SealKind `json:"chain"`
	// Offset is the next offset to read. JournalLast is the Pointer's own, which a journal record does not keep.
	Offset      int64 `json:"offset"`
	JournalLast int64 `json:"journal_last"`

	// Tasks counts the tasks of the new layout. Only a MovedChain has it.
	Tasks int `json:"tasks,omitempty"`
	// Replacement is set for the first receiver of a shuffle that must be deleted and created again.
	Replacement *TopicSettings `json:"replacement,omitempty"`
}

// SealKind says which chain a sealed pointer names.
type SealKind string

const (
	// OldChain is the task's chain from before the rescale.
	OldChain SealKind = "old"
	// StagedChain is the chain of a task that the group does not have yet. It does not count.
	StagedChain SealKind = "staged"
	// MovedChain is a task's new chain, once the rescale has passed its commit point.
	MovedChain SealKind = "moved"
)

// TopicSettings is what a topic keeps when it is created again.
type TopicSettings struct {
	Replicas int16             `json:"replicas"`
	Configs  map[string]string `json:"configs"`
}

// MarkerOf returns the Marker of the chain that a task's pointer names.
func MarkerOf(group string, task record.Partition, pointer Pointer) Chunk {
	return newChain(group, task, pointer).Marker()
}

// RepeatsPointer reports whether a journal record only repeats a pointer whose chunks lie before it, as a rescale's
// records do. Such a pointer has its own JournalLast.
func RepeatsPointer(value []byte, pointer Pointer) bool {
	return len(value) == chunkHeadBytes && !pointer.Unmirrored
}

// KeysAndIndex returns every key that a new chain may have written to Redis.
func (c *Chain) KeysAndIndex() []string { return append(c.Keys(), c.indexKey()) }

// Spare takes the lineages that some pointers name out of the cluster's own keys, so that Remove leaves them. It
// leaves the probes too, since a replica that is starting may be using them.
func (i *Inventory) Spare(group string, pointers map[record.Partition]Pointer) {
	spared := map[string]bool{}
	for task, pointer := range pointers {
		spared[newChain(group, task, pointer).prefix] = true
	}
	i.own = slices.DeleteFunc(i.own, func(l *lineage) bool { return spared[l.prefix] })
	i.probes = nil
}
